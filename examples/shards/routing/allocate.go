package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/protocol/cluster"
)

const (
	// maxStarting is how many copies a node is asked to fetch at once.
	maxStarting = 4
	// maxChanges keeps a transaction far below its limit. Each shard's change
	// stands alone, so the rest can wait for the next.
	maxChanges = 1000
)

// Allocate returns the leader's next changes to the table, and nothing on any
// other node. They take effect only if the term, the exclusions and the shards
// that they touch are still as in state. The members may have changed, which the
// next call mends, as it would had they changed a moment later.
func Allocate(self cluster.Member, state *cluster.State) cluster.Txn {
	if state.Leader != self.ID {
		return cluster.Txn{}
	}
	t := Read(state)
	for _, s := range t.Shards {
		t.dropLost(s)
		s.finishMoves()
	}
	// Those go out alone, so that a promotion waits for nothing else, and no node
	// loses a copy and gains it again in one step.
	if !slices.ContainsFunc(t.Shards, func(s *Shard) bool { return s.changed }) {
		newAllocator(t).assign()
	}
	txn := cluster.Txn{If: append(t.fence, cluster.TermIs(state.Term))}
	for _, s := range t.Shards {
		if s.changed && len(txn.Then) < maxChanges {
			s.save(&txn)
		}
	}
	return txn
}

// Recover reports the copies that were given to this run of this node as
// started. A real store would first fetch each from its primary.
func Recover(self cluster.Member, state *cluster.State) (txn cluster.Txn) {
	for e := range state.Data.List(shardPrefix) {
		// Most shards are elsewhere, and need not be decoded.
		if !strings.Contains(e.Value, string(self.ID)) {
			continue
		}
		if s := decode(e); s != nil && len(txn.Then) < maxChanges {
			if at := copyOn(s.Copies, self.ID); at >= 0 && s.Copies[at].Instance == self.Instance && !s.Copies[at].Started {
				s.Copies[at].Started, s.Stranded = true, nil
				s.save(&txn)
			}
		}
	}
	return txn
}

// dropLost removes the copies whose nodes have left, and replaces a lost primary.
func (t *Table) dropLost(s *Shard) {
	lost := func(c Copy) bool { return t.holder(c) == nil }
	if !slices.ContainsFunc(s.Copies, lost) {
		return
	}
	before := slices.Clone(s.Copies)
	s.Copies, s.changed = slices.DeleteFunc(s.Copies, lost), true
	if !slices.ContainsFunc(s.Copies, func(c Copy) bool { return c.Primary }) {
		// Copies that had not started were fetching from the lost primary.
		unstarted := func(c Copy) bool { return !c.Started }
		if s.Copies = slices.DeleteFunc(s.Copies, unstarted); len(s.Copies) > 0 {
			s.promote(0)
		} else if slices.ContainsFunc(before, started) {
			s.Stranded = slices.DeleteFunc(before, unstarted)
		}
	}
	for i, c := range s.Copies {
		if copyOn(s.Copies, c.Replaces) < 0 {
			s.Copies[i].Replaces = ""
		}
	}
}

func (s *Shard) promote(at int) {
	s.Copies[at].Primary = true
	s.Term++
}

// finishMoves removes each copy whose replacement has started.
func (s *Shard) finishMoves() {
	for {
		to := slices.IndexFunc(s.Copies, func(c Copy) bool { return c.Started && c.Replaces != "" })
		if to < 0 {
			return
		}
		from := copyOn(s.Copies, s.Copies[to].Replaces)
		s.Copies[to].Replaces, s.changed = "", true
		if from >= 0 {
			if s.Copies[from].Primary {
				s.promote(to)
			}
			s.Copies = slices.Delete(s.Copies, from, from+1)
		}
	}
}

type allocator struct {
	*Table
	// allowed are the nodes that are not excluded, and free those of them that can start another copy.
	allowed, free []*dataNode
}

func newAllocator(t *Table) *allocator {
	for _, s := range t.Shards {
		for _, c := range s.Copies {
			n := t.byID[c.Node]
			if !s.leaving(c.Node) {
				n.shards = append(n.shards, s)
			}
			if !c.Started {
				n.starting++
			}
		}
	}
	allowed := slices.DeleteFunc(slices.Clone(t.nodes), func(n *dataNode) bool { return n.excluded })
	return &allocator{t, allowed, slices.DeleteFunc(slices.Clone(allowed), busy)}
}

// assign gives the free nodes to the most urgent work first.
func (a *allocator) assign() {
	for _, step := range []func(*Shard){a.placePrimary, a.placeReplicas, a.drain} {
		for _, s := range a.Shards {
			step(s)
		}
	}
	a.rebalance()
}

func busy(n *dataNode) bool { return n.starting >= maxStarting }

func lighter(a, b *dataNode) int {
	return cmp.Or(len(a.shards)-len(b.shards), a.starting-b.starting)
}

func (a *allocator) give(s *Shard, n *dataNode, replaces protocol.NodeID) {
	s.assign(n.Member, replaces)
	n.shards = append(n.shards, s)
	if n.starting++; busy(n) {
		a.free = slices.DeleteFunc(a.free, busy)
	}
}

// place gives a copy to the lightest free node that has none, and reports whether there was one.
func (a *allocator) place(s *Shard, replaces protocol.NodeID) bool {
	var best *dataNode
	for _, n := range a.free {
		if (best == nil || lighter(n, best) < 0) && copyOn(s.Copies, n.ID) < 0 {
			best = n
		}
	}
	if best != nil {
		a.give(s, best, replaces)
	}
	return best != nil
}

func (a *allocator) placePrimary(s *Shard) {
	if len(s.Copies) == 0 && len(s.Stranded) == 0 {
		a.place(s, "")
	}
	for _, c := range s.Stranded {
		// Even an excluded or busy node will do: the data is on its disk and nowhere else.
		if n := a.byID[c.Node]; n != nil && len(s.Copies) == 0 {
			a.give(s, n, "")
		}
	}
}

// placeReplicas waits for the primary to start, since replicas fetch from it.
func (a *allocator) placeReplicas(s *Shard) {
	for s.missing() > 0 && slices.ContainsFunc(s.Copies, started) && a.place(s, "") {
	}
}

// drain moves a copy off an excluded node. One with nowhere to go stays.
func (a *allocator) drain(s *Shard) {
	for _, c := range s.Copies {
		if a.byID[c.Node].excluded && s.steady() {
			a.place(s, c.Node)
		}
	}
}

// rebalance moves copies from the heaviest node to the lightest until they differ
// by at most one, so it moves no more than it must. A node with more shards has
// one that the other lacks, so it can only be held up by copies that are starting.
func (a *allocator) rebalance() {
	for len(a.allowed) > 0 {
		from, to := slices.MaxFunc(a.allowed, lighter), slices.MinFunc(a.allowed, lighter)
		if len(from.shards)-len(to.shards) < 2 || busy(to) {
			return
		}
		movable := func(s *Shard) bool { return s.steady() && copyOn(s.Copies, to.ID) < 0 }
		// Moving a replica disturbs no writer.
		at := slices.IndexFunc(from.shards, func(s *Shard) bool { return movable(s) && !s.Copies[copyOn(s.Copies, from.ID)].Primary })
		if at < 0 {
			at = slices.IndexFunc(from.shards, movable)
		}
		if at < 0 {
			return
		}
		a.give(from.shards[at], to, from.ID)
		from.shards = slices.Delete(from.shards, at, at+1)
	}
}
