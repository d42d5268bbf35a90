// Package voting holds the rule by which a leader picks the voters. It only
// states a wish: the kernel decides whether the change is safe to propose.
package voting

import (
	"cmp"
	"slices"

	"github.com/quorate/quorate/protocol"
)

// Situation is what the leader knows.
type Situation struct {
	// Config is the current voting configuration.
	Config protocol.NodeSet
	// Live are the eligible members that answer, the leader among them.
	Live protocol.NodeSet
	// Retired are the nodes that should not vote.
	Retired protocol.NodeSet
	Leader  protocol.NodeID
	// AutoShrink lets the configuration shrink, though not below three, as nodes fail.
	AutoShrink bool
}

// Reconfigure returns the best voting configuration: as many live nodes as
// make an odd number, changing as little as it can.
func Reconfigure(s Situation) protocol.NodeSet {
	var ranked []protocol.NodeID
	voters, live := 0, 0
	for id := range s.Config.Union(s.Live).All() {
		if s.Retired.Has(id) {
			continue
		}
		ranked = append(ranked, id)
		if s.Config.Has(id) {
			voters++
		}
		if s.Live.Has(id) {
			live++
		}
	}
	slices.SortStableFunc(ranked, func(a, b protocol.NodeID) int { return cmp.Compare(s.rank(a), s.rank(b)) })

	// An even number of voters survives no more failures than one fewer.
	odd := live - (1 - live%2)
	size := min(max(s.floor(voters), odd), len(ranked))
	wanted := protocol.NewNodeSet(ranked[:size]...)
	if !wanted.HasQuorum(s.Live.Has) {
		return s.Config
	}
	return wanted
}

func (s Situation) floor(voters int) int {
	switch {
	case !s.AutoShrink:
		return voters
	case voters >= 3:
		return 3
	}
	return 1
}

func (s Situation) rank(id protocol.NodeID) int {
	switch {
	case id == s.Leader:
		return 0
	case !s.Live.Has(id):
		return 3
	case s.Config.Has(id):
		return 1
	}
	return 2
}
