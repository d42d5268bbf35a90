package routing

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/quorate/quorate/protocol/cluster"
)

const (
	maxShards   = 1024
	maxReplicas = 9
)

var indexName = regexp.MustCompile(`^[a-z0-9_.-]{1,100}$`)

// Create adds an index whose shards have no nodes yet.
func (t *Table) Create(index string, shards, replicas int) (txn cluster.Txn, err error) {
	_, exists := t.state.Data.Get(shardPrefix + index + "/0")
	switch {
	case !indexName.MatchString(index):
		return txn, fmt.Errorf("%q cannot name an index: use up to 100 of a-z, 0-9, _, . and -", index)
	case shards < 1 || shards > maxShards || replicas < 0 || replicas > maxReplicas:
		return txn, fmt.Errorf("an index has 1 to %d shards and 0 to %d replicas", maxShards, maxReplicas)
	case exists:
		return txn, fmt.Errorf("index %s already exists", index)
	}
	for i := range shards {
		(&Shard{Name: index + "/" + strconv.Itoa(i), Replicas: replicas}).save(&txn)
	}
	return txn, nil
}

// Move relocates a copy between two named nodes. The allocator may move another
// back, to keep the balance.
func (t *Table) Move(shard, from, to string) (cluster.Txn, error) {
	return t.reroute(shard, to, func(s *Shard, target *dataNode) error {
		at := slices.IndexFunc(s.Copies, func(c Copy) bool { return c.NodeName == from && t.holder(c) != nil })
		switch {
		case at < 0:
			return fmt.Errorf("%s has no copy on %q; it is on %v", shard, from, nodeNames(s.Copies))
		case copyOn(s.Copies, target.ID) >= 0:
			return fmt.Errorf("%s already has a copy of %s, and a node may hold only one", to, shard)
		case !s.steady() || s.leaving(s.Copies[at].Node) || s.Copies[at].Replaces != "":
			return fmt.Errorf("a copy of %s is still starting or moving; try again when it has finished", shard)
		}
		s.assign(target.Member, s.Copies[at].Node)
		return nil
	})
}

// StartEmpty gives up the data of a shard whose nodes will never return, and
// starts it anew on the named node.
func (t *Table) StartEmpty(shard, on string) (cluster.Txn, error) {
	return t.reroute(shard, on, func(s *Shard, target *dataNode) error {
		if len(s.Stranded) == 0 || len(s.Copies) > 0 {
			return fmt.Errorf("%s is not waiting for a lost node, so there is no need to give up its data", shard)
		}
		s.Stranded = nil
		s.assign(target.Member, "")
		return nil
	})
}

func (t *Table) reroute(shard, to string, change func(*Shard, *dataNode) error) (txn cluster.Txn, err error) {
	entry, _ := t.state.Data.Get(shardPrefix + shard)
	s := decode(entry)
	if s == nil {
		return txn, fmt.Errorf("there is no shard %q; a shard is an index and a number, such as logs/0", shard)
	}
	m, err := t.member(to)
	if err != nil {
		return txn, err
	}
	switch target := t.byID[m.ID]; {
	case target == nil:
		err = fmt.Errorf("%s is not a data node", to)
	case target.excluded:
		err = fmt.Errorf("%s is excluded from allocation; take it off the list first", to)
	default:
		err = change(s, target)
	}
	if err == nil {
		txn.If = slices.Clone(t.fence)
		s.save(&txn)
	}
	return txn, err
}

func (t *Table) member(name string) (cluster.Member, error) {
	named := slices.DeleteFunc(slices.Collect(t.state.Members.All()), func(m cluster.Member) bool { return m.Name != name })
	switch len(named) {
	case 0:
		return cluster.Member{}, fmt.Errorf("no member is named %q", name)
	case 1:
		return named[0], nil
	}
	return cluster.Member{}, fmt.Errorf("%d members are named %q; give each its own name", len(named), name)
}

func nodeNames(copies []Copy) (names []string) {
	for _, c := range copies {
		names = append(names, c.NodeName)
	}
	return names
}
