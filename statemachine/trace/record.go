// Package trace records what a node's kernel does, so that TLC can check that
// the run is a behaviour of the specification (quorate tlc --trace).
//
// Start with [Recorder]. A trace is JSON lines, one [Record] to a line. Nodes
// may share a file or have one each, and a node appends to its file across restarts.
package trace

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/quorate/quorate/protocol"
)

// The steps that a record may name: the kernel's actions, and then what the
// node around it did.
const (
	Restart   = "Restart"
	Bootstrap = "Bootstrap"
	StartJoin = "StartJoin"
	Vote      = "Vote"
	Propose   = "Propose"
	Accept    = "Accept"
	Ack       = "Ack"
	Commit    = "Commit"
	// Write starts a write of the durable fields as they then are.
	Write = "Write"
	// Written says that the last write to start is durable.
	Written = "Written"
	// Send says that an output of the kernel left the node.
	Send = "Send"
)

// Record is one step of one node.
type Record struct {
	Node protocol.NodeID `json:"node"`
	// Seq counts a node's records, from 0 at each Restart.
	Seq uint64 `json:"seq"`
	// Step names a [statemachine.StepKind], or else one of this package's own steps.
	Step string `json:"step"`
	// Vote is made by StartJoin and counted by Vote.
	Vote *Ballot `json:"vote,omitempty"`
	// Publish is made by Propose and taken by Accept.
	Publish *State `json:"publish,omitempty"`
	// Ack is made by Accept and counted by Ack.
	Ack *Receipt `json:"ack,omitempty"`
	// Commit is made by an Ack that has quorums, and taken by Commit.
	Commit *protocol.Stamp `json:"commit,omitempty"`
	// After is the kernel after one of its actions.
	After *Kernel `json:"after,omitempty"`
}

// Ballot is a [protocol.Vote].
type Ballot struct {
	From     protocol.NodeID `json:"from"`
	To       protocol.NodeID `json:"to"`
	Term     protocol.Term   `json:"term"`
	Accepted protocol.Stamp  `json:"accepted"`
	Eligible bool            `json:"eligible"`
}

// Receipt is a [protocol.Ack].
type Receipt struct {
	From protocol.NodeID `json:"from"`
	protocol.Stamp
	Eligible bool `json:"eligible"`
}

// State is a [protocol.Publish] with a digest for its value.
type State struct {
	protocol.Stamp
	Config          protocol.NodeSet `json:"config"`
	CommittedConfig protocol.NodeSet `json:"committed_config"`
	// Value is empty for a node that has neither bootstrapped nor accepted a state.
	Value string `json:"value"`
}

// Equal reports whether two states are the same in every field.
func (s State) Equal(other State) bool {
	return s.Stamp == other.Stamp && s.Value == other.Value && s.Config.Equal(other.Config) && s.CommittedConfig.Equal(other.CommittedConfig)
}

// Kernel is every field of a kernel.
type Kernel struct {
	Eligible         bool             `json:"eligible"`
	Term             protocol.Term    `json:"term"`
	Accepted         State            `json:"accepted"`
	TermRaised       bool             `json:"term_raised"`
	Votes            protocol.NodeSet `json:"votes"`
	Won              bool             `json:"won"`
	PublishedVersion protocol.Version `json:"published_version"`
	PublishedConfig  protocol.NodeSet `json:"published_config"`
	Acks             protocol.NodeSet `json:"acks"`
}

// Parse reads one line.
func Parse(line []byte) (Record, error) {
	var r Record
	if err := json.Unmarshal(line, &r); err != nil {
		return r, err
	}
	return r, r.Validate()
}

// Validate checks that r has the fields of its step, and no others.
func (r Record) Validate() error {
	var has string
	for i, present := range []bool{r.Vote != nil, r.Publish != nil, r.Ack != nil, r.Commit != nil, r.After != nil} {
		if present {
			has += [...]string{" vote", " publish", " ack", " commit", " after"}[i]
		}
	}
	var fits bool
	switch r.Step {
	case Restart, Bootstrap:
		fits = has == " after"
	case StartJoin, Vote:
		fits = has == " vote after"
	case Propose:
		fits = has == " publish after"
	case Accept:
		fits = has == " publish ack after"
	case Ack:
		fits = has == " ack after" || has == " ack commit after"
	case Commit:
		fits = has == " commit after"
	case Write, Written:
		fits = has == ""
	case Send:
		fits = has == " vote" || has == " publish" || has == " ack" || has == " commit"
	default:
		return fmt.Errorf("unknown step %.40q", r.Step)
	}
	switch {
	case r.Node == "":
		return errors.New("the record names no node")
	case !fits:
		return fmt.Errorf("a %s record cannot have just the fields [%s ]", r.Step, has)
	}
	return nil
}
