package zen1

import (
	"fmt"
	"iter"
	"math/bits"
	"strings"
)

// node counts from 1. The smaller wins a tie.
type node uint8

const none node = 0

func (n node) String() string {
	if n == none {
		return "none"
	}
	return fmt.Sprintf("n%d", uint8(n))
}

// nodes is a set, with bit n for node n.
type nodes uint8

func firstNodes(count int) nodes { return nodes(1<<count-1) << 1 }

func (s nodes) has(n node) bool      { return s&(1<<n) != 0 }
func (s nodes) with(n node) nodes    { return s | 1<<n }
func (s nodes) without(n node) nodes { return s &^ (1 << n) }
func (s nodes) count() uint8         { return uint8(bits.OnesCount8(uint8(s))) }
func (s nodes) first() node          { return node(bits.TrailingZeros8(uint8(s))) }

func (s nodes) all() iter.Seq[node] {
	return func(yield func(node) bool) {
		for rest := s; rest != 0 && yield(rest.first()); rest &= rest - 1 {
		}
	}
}

func (s nodes) subsets() iter.Seq[nodes] {
	return func(yield func(nodes) bool) {
		for subset := nodes(0); yield(subset) && subset != s; subset = (subset - s) & s {
		}
	}
}

func (s nodes) String() string {
	var names []string
	for n := range s.all() {
		names = append(names, n.String())
	}
	return "[" + strings.Join(names, " ") + "]"
}

// stateID stands for a cluster state's random id. A node wins each of its
// rounds at most once, so no two states share one. The zero id is the blank state.
type stateID struct {
	master         node
	round, version uint8
}

var blank stateID

func (id stateID) String() string {
	switch {
	case id == blank:
		return "none"
	case id.round > 1:
		return fmt.Sprintf("v%d of %v (round %d)", id.version, id.master, id.round)
	}
	return fmt.Sprintf("v%d of %v", id.version, id.master)
}

// publication is a cluster state and all that has happened to it. A state that
// was never published has no members.
type publication struct {
	members, acks, queued nodes
	committed             bool
}

type local struct {
	master, pick        node
	round               uint8
	applied, publishing stateID
	joins               nodes // senders of the joins in flight to this node
}

// State is the variables of tla/Zen1.tla.
type State struct {
	node      [1 + maxNodes]local
	published [maxNodes][1 + maxRetries][maxVersions]publication
	running   nodes
	minimum   uint8
}

func (s *State) publication(id stateID) *publication {
	return &s.published[id.master-1][id.round-1][id.version-1]
}

// publications yields every state that has been published.
func (s *State) publications() iter.Seq2[stateID, *publication] {
	return func(yield func(stateID, *publication) bool) {
		for n := range s.running.all() {
			for round := range s.node[n].round {
				for version := range uint8(maxVersions) {
					id := stateID{n, round + 1, version + 1}
					if p := s.publication(id); p.members != 0 && !yield(id, p) {
						return
					}
				}
			}
		}
	}
}

// members returns those of the state that n applied last.
func (s *State) members(n node) nodes {
	if s.node[n].applied == blank {
		return 0
	}
	return s.publication(s.node[n].applied).members
}
