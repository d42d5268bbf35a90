package main

import (
	"slices"
	"testing"

	"github.com/quorate/quorate/bench/internal/load"
	"github.com/quorate/quorate/bench/internal/program"
	"github.com/quorate/quorate/bench/internal/servers"
	"github.com/quorate/quorate/protocol/cluster"
)

func TestEveryOperationOfEveryLayerPassesItsChecks(t *testing.T) {
	dir := t.TempDir()
	binary, err := servers.BuildQuorate(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range layers {
		small := variant{keys: 2 * listed, valueBytes: 16, follower: true, tls: true}
		names, cells, err := l.measure(t.Context(), &program.Run{Dir: dir, Binary: binary}, small, 0)
		if err != nil || len(cells) == 0 || slices.Contains(cells, "") {
			t.Errorf("%s: %q gave %q: %v", l.part, names, cells, err)
		}
	}
}

func TestAStateThatLacksAWriteFailsTheCheck(t *testing.T) {
	w := newWorkload(variant{keys: listed, valueBytes: 16}, 0, "", "")
	w.Next(7)
	if w.checkAll(new(cluster.State)) == nil {
		t.Error("an empty state passed")
	}
}

func TestASimulatedWriteReachesEveryMember(t *testing.T) {
	const others = 9
	sim, err := size{members: others + 1, eligible: 3}.simulate()
	if err != nil || sim.write.messages < others || sim.write.bytes < others*load.ValueBytes || sim.idle.messages == 0 || sim.nextWrite == 0 {
		t.Errorf("%+v: %v", sim, err)
	}
}
