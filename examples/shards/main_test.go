package main

import (
	"strings"
	"testing"
	"time"
)

// session runs the program on real nodes, and checks that the output has the parts in order.
func session(t *testing.T, tour bool, input string, parts ...string) {
	t.Parallel()
	var out strings.Builder
	if err := run(t.Context(), strings.NewReader(input), &out, tour, 30*time.Second); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	rest := strings.Join(strings.Fields(out.String()), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing from its place in:\n%s", part, &out)
		}
	}
}

func TestTheTour(t *testing.T) {
	session(t, true, "",
		"> create", "green", "copies 4 4 4",
		"> start n4", "green", "copies 3 3 3 3",
		"> kill", "green", "copies 4 4 4",
		"> start", "green", "copies 3 3 3 3",
		"> stop n2 error: n2 is not safe to stop",
		"> exclude", "green", "copies 4 0 4 4", "n2 is drained and safe to stop",
		"> stop n2 green n1 n3 n4",
		"> move", "already has a copy",
		"> move", "green", "copies 4 4 4")
}

func TestAShardWithNoReplicaWaitsForItsNode(t *testing.T) {
	session(t, false, "create logs 3 0\nkill n3\nstart n3\n",
		"green", "copies 1 1 1", "red", "waits for n3", "green", "copies 1 1 1")
}

func TestMistakesAreExplainedAndTheSessionGoesOn(t *testing.T) {
	session(t, false, "\ufeffSTATUS\r\n\r\n  create logs 1 2 \r\nfly\ncreate logs x 1\nstart ../x\nstart n1\nkill n9\n"+
		"exclude _name n7\nexclude _name\nexclude cluster.routing.allocation.exclude._ip \"192.0.2.1, 127.*\"\nstop n1\nquit\nhelp\n",
		"> green n1 n2 n3", "copies 1 1 1", "none of these", "whole numbers", "cannot name a node", "already running", "no running node",
		"no member is excluded", "n3 is not safe to stop: no other node can take logs/0", "error: n1 is not safe to stop")
}

func TestADrainedVoterIsNotSafeToStopIfTheQuorumNeedsIt(t *testing.T) {
	session(t, false, "exclude _name n2,n3\nstop n3\nstop n2\n",
		"n2 is drained and safe to stop", "> green n1 n2 leader", "error: n2 is not safe to stop: the other voters are no quorum")
}
