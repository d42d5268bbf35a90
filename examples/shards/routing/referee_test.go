package routing_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/quorate/quorate/examples/shards/routing"
	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/protocol/cluster"
)

// referee checks each committed state of one run.
type referee struct {
	reached *counts
	// last is each shard as it was in the state before.
	last map[string]*routing.Shard
	// current are the nodes whose disks have all of each shard's writes. The
	// referee works this out itself, and does not trust Shard.Stranded.
	current map[string][]protocol.NodeID
	// drained is, for each excluded member, whether it was called safe to stop.
	drained map[cluster.Member]bool
}

func newReferee(reached *counts) *referee {
	return &referee{reached: reached, last: map[string]*routing.Shard{}, current: map[string][]protocol.NodeID{}}
}

func (r *referee) count(what int, happened bool) {
	if happened {
		r.reached[what].Add(1)
	}
}

func (r *referee) check(before, after *cluster.State) error {
	table := routing.Read(after)
	if len(table.Unreadable) > 0 {
		return fmt.Errorf("%v are unreadable", table.Unreadable)
	}
	atWork := false
	for _, s := range table.Shards {
		if err := r.checkShard(s, after); err != nil {
			return fmt.Errorf("%s %w: it went from %+v to %+v", s.Name, err, r.last[s.Name], s)
		}
		r.last[s.Name] = s
		atWork = atWork || slices.ContainsFunc(s.Copies, func(c routing.Copy) bool { return !c.Started })
	}
	if before.Leader != after.Leader && len(table.Shards) > 0 {
		r.count(leaderChanges, true)
		r.count(leaderChangesAtWork, atWork)
	}
	for m := range after.Members.All() {
		old, was := before.Members.Get(m.ID)
		r.count(restarts, was && old != m && holds(table, m.ID) > 0)
	}
	return r.checkDrains(before, after, table)
}

func (r *referee) checkShard(s *routing.Shard, state *cluster.State) error {
	old := r.last[s.Name]
	if old == nil {
		old = new(routing.Shard)
	}
	var primaries []routing.Copy
	var startedOn []protocol.NodeID
	for i, c := range s.Copies {
		if find(s, c.Node) != &s.Copies[i] {
			return fmt.Errorf("has two copies on %s", c.Node)
		}
		if was := find(old, c.Node); was != nil && was.Instance == c.Instance && was.Started && !c.Started {
			return fmt.Errorf("is starting a copy on %s that once had started", c.Node)
		}
		if c.Primary {
			primaries = append(primaries, c)
		}
		if c.Started {
			startedOn = append(startedOn, c.Node)
		}
	}
	if len(primaries) != min(len(s.Copies), 1) {
		return fmt.Errorf("has %d primaries", len(primaries))
	}
	if s.Term < old.Term {
		return errors.New("goes back a term")
	}
	current := r.current[s.Name]
	for _, p := range primaries {
		was := find(old, p.Node)
		switch kept := was != nil && was.Instance == p.Instance; {
		case kept && was.Primary:
			r.count(returns, p.Started && !was.Started && len(current) > 0)
		case s.Term == old.Term:
			return errors.New("has a new primary in the same term")
		case len(current) > 0 && !slices.Contains(current, p.Node):
			return fmt.Errorf("has its primary on %s, which lacks its data", p.Node)
		default:
			r.count(promotions, kept && slices.ContainsFunc(old.Copies, func(c routing.Copy) bool { return c.Primary && !present(state, c) }))
		}
	}
	for _, c := range old.Copies {
		r.count(moves, c.Replaces != "" && c.Started && find(s, c.Node) != nil && find(s, c.Replaces) == nil)
	}
	r.count(strandings, len(s.Stranded) > 0 && len(old.Stranded) == 0)
	if len(startedOn) > 0 {
		r.current[s.Name] = startedOn
	}
	return nil
}

// checkDrains holds Table.Drained to its word for as long as the settings stand.
func (r *referee) checkDrains(before, after *cluster.State, table *routing.Table) error {
	earlier := r.drained
	for range after.Data.ChangesSince(before.Data, "cluster.routing.") {
		earlier = nil
	}
	r.drained = map[cluster.Member]bool{}
	for _, m := range table.Excluded() {
		was, known := earlier[m]
		r.drained[m] = table.Drained(m.Name) == nil
		r.count(drains, known && !was && r.drained[m])
		needed := slices.ContainsFunc(table.Shards, func(s *routing.Shard) bool {
			return find(s, m.ID) != nil || slices.Contains(r.current[s.Name], m.ID)
		})
		if needed && (was || r.drained[m]) {
			return fmt.Errorf("%s was called drained, but a shard needs it", m.Name)
		}
	}
	return nil
}

// settled says how a table falls short of the best that its nodes allow.
func settled(state *cluster.State) error {
	table := routing.Read(state)
	load := map[protocol.NodeID]int{}
	for m := range state.Members.All() {
		if m.Data && !isExcluded(table, m.ID) {
			load[m.ID] = 0
		}
	}
	for _, s := range table.Shards {
		onAllowed := 0
		for _, c := range s.Copies {
			if !c.Started || c.Replaces != "" || !present(state, c) {
				return fmt.Errorf("%s has a copy that is not at rest on a data node: %+v", s.Name, c)
			}
			if _, allowed := load[c.Node]; allowed {
				load[c.Node]++
				onAllowed++
			}
		}
		for _, c := range s.Stranded {
			if m, _ := state.Members.Get(c.Node); m.Data {
				return fmt.Errorf("%s still waits for %s, which is back", s.Name, m.Name)
			}
		}
		switch want := min(1+s.Replicas, len(load)); {
		case len(s.Copies) > 1+s.Replicas:
			return fmt.Errorf("%s has too many copies: %+v", s.Name, s)
		case len(s.Stranded) == 0 && onAllowed != want:
			return fmt.Errorf("%s is on %d allowed nodes, but could move or grow to %d: %+v", s.Name, onAllowed, want, s)
		}
	}
	if loads := slices.Sorted(maps.Values(load)); len(loads) > 0 && loads[len(loads)-1]-loads[0] > 1 {
		return fmt.Errorf("the nodes are unbalanced: %v", load)
	}
	return nil
}

func find(s *routing.Shard, id protocol.NodeID) *routing.Copy {
	if at := slices.IndexFunc(s.Copies, func(c routing.Copy) bool { return c.Node == id }); at >= 0 {
		return &s.Copies[at]
	}
	return nil
}

func present(state *cluster.State, c routing.Copy) bool {
	m, _ := state.Members.Get(c.Node)
	return m.Data && m.Instance == c.Instance
}

func holds(table *routing.Table, id protocol.NodeID) (copies int) {
	for _, s := range table.Shards {
		if find(s, id) != nil {
			copies++
		}
	}
	return copies
}

func isExcluded(table *routing.Table, id protocol.NodeID) bool {
	return slices.ContainsFunc(table.Excluded(), func(m cluster.Member) bool { return m.ID == id })
}
