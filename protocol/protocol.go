// Package protocol is the vocabulary that Quorate's kernel, node and TLA+
// specification share: identities, terms, versions, sets of nodes and quorums,
// and the five messages on which safety rests.
//
// Start with [NodeSet] and [Publish]. The sub-packages add what a whole node
// needs: cluster is the replicated state, message is what travels between
// nodes, and codec turns both into bytes.
package protocol

import (
	"cmp"
	"fmt"
)

// NodeID names a node's disk. Votes and voting configurations use it, so a
// node that loses its disk must take a new one.
type NodeID string

// Term numbers an election. At most one node wins each term.
type Term uint64

// Version numbers a publication. It rises within a term, and a new leader
// carries on from the version that it accepted last.
type Version uint64

// Stamp names one published state. The zero Stamp is that of a node which has
// accepted nothing.
type Stamp struct {
	Term    Term    `cbor:"1,keyasint,omitempty" json:"term"`
	Version Version `cbor:"2,keyasint,omitempty" json:"version"`
}

// Compare orders stamps by freshness. The term comes first: a deposed leader
// can hold any number of versions that nobody else accepted.
func (s Stamp) Compare(other Stamp) int {
	if s.Term != other.Term {
		return cmp.Compare(s.Term, other.Term)
	}
	return cmp.Compare(s.Version, other.Version)
}

// Before reports whether s is staler than other.
func (s Stamp) Before(other Stamp) bool { return s.Compare(other) < 0 }

// String returns words such as "term 2 version 5".
func (s Stamp) String() string { return fmt.Sprintf("term %d version %d", s.Term, s.Version) }
