package routing

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/quorate/quorate/protocol/cluster"
)

// Drained returns nil if no shard needs the named node, and none will be given
// to it while it stays excluded. Otherwise it says why not. Whether the voters
// can spare the node is for a [cluster.Survey] to say.
func (t *Table) Drained(name string) error {
	m, err := t.member(name)
	n := t.byID[m.ID]
	switch {
	case err != nil:
		return err
	case n != nil && !n.excluded:
		return errors.New("it is not excluded from allocation; exclude it and wait for it to drain")
	}
	held := 0
	for _, s := range t.Shards {
		if copyOn(s.Stranded, m.ID) >= 0 {
			return fmt.Errorf("its disk has one of the last copies of %s", s.Name)
		}
		if copyOn(s.Copies, m.ID) < 0 {
			continue
		}
		takes := func(other *dataNode) bool { return !other.excluded && copyOn(s.Copies, other.ID) < 0 }
		if held++; !s.leaving(m.ID) && !slices.ContainsFunc(t.nodes, takes) {
			return fmt.Errorf("no other node can take %s; add one", s.Name)
		}
	}
	if held > 0 {
		return fmt.Errorf("it still holds copies (%d)", held)
	}
	return nil
}

// Settled reports whether no copy is starting and the leader has nothing to do.
func (t *Table) Settled() bool {
	starting := func(s *Shard) bool { return len(s.Copies) > 0 && !s.steady() }
	leader, _ := t.state.Members.Get(t.state.Leader)
	return !slices.ContainsFunc(t.Shards, starting) && len(Allocate(leader, t.state).Then) == 0
}

// Health is green if every copy has started, yellow if every primary has, and otherwise red.
func (t *Table) Health() string {
	health := "green"
	for _, s := range t.Shards {
		serving := slices.DeleteFunc(slices.Clone(s.Copies), func(c Copy) bool { return !c.Started || t.holder(c) == nil })
		if !slices.ContainsFunc(serving, func(c Copy) bool { return c.Primary }) {
			return "red"
		}
		if len(serving) <= s.Replicas {
			health = "yellow"
		}
	}
	return health
}

// mostRows is about a screenful.
const mostRows = 24

// Print draws a row for each shard, troubled ones first if not all fit, and a column for each node.
func (t *Table) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(head string, cell func(*dataNode) string, tail string) {
		for _, n := range t.nodes {
			head += "\t" + cell(n)
		}
		fmt.Fprintf(w, "  %s\t%s\n", head, tail)
	}
	row(t.Health(), func(n *dataNode) string { return n.Name }, "leader "+t.state.NameOf(t.state.Leader))
	shown := slices.Clone(t.Shards)
	if len(shown) > mostRows {
		slices.SortStableFunc(shown, func(a, b *Shard) int { return b.missing() - a.missing() })
		shown = shown[:mostRows]
	}
	for _, s := range shown {
		row(s.Name, s.mark, s.remark())
	}
	copies := map[*dataNode]int{}
	for _, s := range t.Shards {
		for _, c := range s.Copies {
			copies[t.holder(c)]++
		}
	}
	row("copies", func(n *dataNode) string { return fmt.Sprint(copies[n]) }, fmt.Sprintf("%d of %d shards shown", len(shown), len(t.Shards)))
	for _, key := range t.Unreadable {
		fmt.Fprintf(w, "  key %q does not hold a shard\n", key)
	}
	return w.Flush()
}

// mark is P for a primary and r for a replica, in brackets until it has started.
func (s *Shard) mark(n *dataNode) string {
	at := copyOn(s.Copies, n.ID)
	if at < 0 {
		return "."
	}
	mark := "r"
	if s.Copies[at].Primary {
		mark = "P"
	}
	if !s.Copies[at].Started {
		return "(" + mark + ")"
	}
	return mark
}

func (s *Shard) remark() string {
	switch {
	case len(s.Stranded) > 0:
		return "waits for " + strings.Join(nodeNames(s.Stranded), " or ") + ", which has its data"
	case s.missing() > 0:
		return fmt.Sprintf("term %d, %d unassigned", s.Term, s.missing())
	}
	return fmt.Sprint("term ", s.Term)
}

// Excluded returns the data nodes that the two settings name.
func (t *Table) Excluded() (members []cluster.Member) {
	for _, n := range t.nodes {
		if n.excluded {
			members = append(members, n.Member)
		}
	}
	return members
}
