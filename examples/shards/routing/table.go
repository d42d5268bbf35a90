// Package routing decides which data nodes hold which shards. It is pure: each
// decision is a function from a cluster state to a transaction, so the same code
// runs on real nodes and in the simulator.
//
// Start with [Shard], which is what is stored, and [Allocate], which is the
// leader's part. [Recover] is a data node's, and commands.go an operator's.
package routing

import (
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/protocol/cluster"
)

// Each shard has a key of its own, so a change costs only the shards that it
// touches, and conflicts only with other changes to them. The value is CBOR,
// since decoding is most of what a plan costs.
const shardPrefix = "shards/"

// Shard is where the copies of one part of an index are.
type Shard struct {
	_ struct{} `cbor:",toarray"`
	// Name is the index and a number, such as "logs/3".
	Name string `cbor:"-"`
	// Replicas is how many copies there should be beside the primary.
	Replicas int
	// Term rises with each new primary. A replica should refuse writes from a lower one.
	Term int
	// Copies has the primary, if there is any copy.
	Copies []Copy
	// Stranded are the last copies that had started, once all of those have
	// left. Only their disks have every write, so the shard waits for one.
	Stranded []Copy

	revision cluster.Revision
	changed  bool
}

// Copy is a shard on one run of one node. A node that restarts has missed
// writes, so its new instance inherits nothing.
type Copy struct {
	_        struct{} `cbor:",toarray"`
	Node     protocol.NodeID
	Instance cluster.Instance
	// NodeName is for messages, which are often about a node that has left.
	NodeName string
	Primary  bool
	// Started is set once the node has all of the shard's data.
	Started bool
	// Replaces is the node whose copy is moving here. That one serves until this has started.
	Replaces protocol.NodeID
}

// copyOn returns the index of the node's copy, or -1.
func copyOn(copies []Copy, id protocol.NodeID) int {
	return slices.IndexFunc(copies, func(c Copy) bool { return c.Node == id })
}

func started(c Copy) bool { return c.Started }

// leaving reports whether the node's copy is moving away.
func (s *Shard) leaving(id protocol.NodeID) bool {
	return slices.ContainsFunc(s.Copies, func(c Copy) bool { return c.Replaces == id })
}

// missing returns how many copies have no node.
func (s *Shard) missing() int {
	missing := 1 + s.Replicas
	for _, c := range s.Copies {
		if c.Replaces == "" {
			missing--
		}
	}
	return missing
}

// steady reports whether the shard has copies and all have started.
func (s *Shard) steady() bool {
	return len(s.Copies) > 0 && !slices.ContainsFunc(s.Copies, func(c Copy) bool { return !c.Started })
}

// assign gives m a copy to start, which is the primary if there is no other.
func (s *Shard) assign(m cluster.Member, replaces protocol.NodeID) {
	primary := len(s.Copies) == 0
	if primary {
		s.Term++
	}
	name := strings.ToValidUTF8(m.Name, "?") // or the shard could not be decoded
	s.Copies = append(s.Copies, Copy{Node: m.ID, Instance: m.Instance, NodeName: name, Primary: primary, Replaces: replaces})
	s.changed = true
}

// save adds the shard to txn, which then fails if anyone else has changed it.
func (s *Shard) save(txn *cluster.Txn) {
	value, _ := cbor.Marshal(s) // it holds only strings, numbers and booleans
	txn.If = append(txn.If, cluster.KeyAt(shardPrefix+s.Name, s.revision))
	txn.Then = append(txn.Then, cluster.Put(shardPrefix+s.Name, string(value)))
}

// decode returns nil for an entry that is no shard.
func decode(e cluster.Entry) *Shard {
	s := &Shard{Name: strings.TrimPrefix(e.Key, shardPrefix), revision: e.Revision}
	if cbor.Unmarshal([]byte(e.Value), s) != nil || s.Replicas < 0 || s.Replicas > maxReplicas {
		return nil
	}
	return s
}

// Table is the routing table of one state.
type Table struct {
	// Shards are in order of name.
	Shards []*Shard
	// Unreadable are keys under the shards' prefix that hold something else. They are left alone.
	Unreadable []string

	state *cluster.State
	// nodes are the data nodes, in order of name.
	nodes []*dataNode
	byID  map[protocol.NodeID]*dataNode
	// fence holds while the exclusions are as they were read.
	fence []cluster.Condition
}

type dataNode struct {
	cluster.Member
	excluded bool
	// shards are those that it will hold once all moves have ended.
	shards []*Shard
	// starting counts its copies that have not started.
	starting int
}

// Read returns the table in state.
func Read(state *cluster.State) *Table {
	t := &Table{state: state, byID: map[protocol.NodeID]*dataNode{}}
	for e := range state.Data.List(shardPrefix) {
		if s := decode(e); s != nil {
			t.Shards = append(t.Shards, s)
		} else {
			t.Unreadable = append(t.Unreadable, e.Key)
		}
	}
	names, _ := state.Data.Get(ExcludeName)
	ips, _ := state.Data.Get(ExcludeIP)
	t.fence = []cluster.Condition{cluster.KeyAt(ExcludeName, names.Revision), cluster.KeyAt(ExcludeIP, ips.Revision)}
	for m := range state.Members.All() {
		if m.Data {
			n := &dataNode{Member: m, excluded: listed(names.Value, m.Name) || listed(ips.Value, ipOf(m.Address))}
			t.nodes, t.byID[m.ID] = append(t.nodes, n), n
		}
	}
	slices.SortStableFunc(t.nodes, func(a, b *dataNode) int { return strings.Compare(a.Name, b.Name) })
	return t
}

// holder returns the node that has c, or nil if that run of it has left.
func (t *Table) holder(c Copy) *dataNode {
	if n := t.byID[c.Node]; n != nil && n.Instance == c.Instance {
		return n
	}
	return nil
}
