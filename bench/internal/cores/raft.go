package cores

import (
	"errors"
	"io"
	"log"
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

type raftHost struct {
	node    *raft.RawNode
	log     *raft.MemoryStorage
	store   store
	applied uint64
}

// raftCluster drives etcd's raft as package instant drives Quorate: one
// goroutine, messages passed by pointer, and a disk that takes no time.
type raftCluster struct {
	synchronous
	hosts []*raftHost
	puts  int
}

// logKept is how many entries each node keeps for followers that fall behind, as etcd does.
const logKept = 5000

func raftWith(newStore func() store) func(voters, others int) (driver, error) {
	return func(voters, others int) (driver, error) { return startRaft(voters, others, newStore) }
}

func startRaft(voters, learners int, newStore func() store) (driver, error) {
	members := new(raftpb.ConfState)
	for id := range uint64(voters + learners) {
		if id < uint64(voters) {
			members.Voters = append(members.Voters, id+1)
		} else {
			members.Learners = append(members.Learners, id+1)
		}
	}
	c := new(raftCluster)
	for id := range uint64(voters + learners) {
		h := &raftHost{log: raft.NewMemoryStorage(), store: newStore()}
		first := &raftpb.SnapshotMetadata{Index: new(uint64(1)), Term: new(uint64(1)), ConfState: members}
		err := h.log.ApplySnapshot(&raftpb.Snapshot{Metadata: first})
		if err != nil {
			return nil, err
		}
		h.node, err = raft.NewRawNode(&raft.Config{
			ID: id + 1, ElectionTick: 10, HeartbeatTick: 1, Storage: h.log, PreVote: true, CheckQuorum: true,
			MaxSizePerMsg: math.MaxUint64, MaxInflightMsgs: 512, Logger: &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
		})
		if err != nil {
			return nil, err
		}
		c.hosts = append(c.hosts, h)
	}
	return c, errors.Join(c.hosts[0].node.Campaign(), c.run())
}

// commit proposes the puts as one message, and runs until every node has applied them.
func (c *raftCluster) commit(keys []string, value string) error {
	proposal := &raftpb.Message{Type: raftpb.MsgProp.Enum(), From: new(uint64(1))}
	for _, key := range keys {
		proposal.Entries = append(proposal.Entries, &raftpb.Entry{Data: encodePut(key, value)})
	}
	c.puts = 0
	if err := errors.Join(c.hosts[0].node.Step(proposal), c.run()); err != nil {
		return err
	}
	if c.puts != len(keys)*len(c.hosts) {
		return errNotApplied
	}
	return nil
}

func (c *raftCluster) run() error {
	for busy := true; busy; {
		busy = false
		for _, h := range c.hosts {
			for h.node.HasReady() {
				busy = true
				if err := c.perform(h); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *raftCluster) perform(h *raftHost) error {
	ready := h.node.Ready()
	if !raft.IsEmptyHardState(ready.HardState) {
		if err := h.log.SetHardState(ready.HardState); err != nil {
			return err
		}
	}
	if err := h.log.Append(ready.Entries); err != nil {
		return err
	}
	for _, m := range ready.Messages {
		if err := c.hosts[m.GetTo()-1].node.Step(m); err != nil {
			return err
		}
	}
	for _, e := range ready.CommittedEntries {
		h.applied = e.GetIndex()
		if apply(h.store, e.GetData(), h.applied) {
			c.puts++
		}
	}
	if len(ready.CommittedEntries) > 0 {
		h.store.snapshot()
	}
	h.node.Advance(ready)
	if first, _ := h.log.FirstIndex(); h.applied > first+2*logKept {
		return h.log.Compact(h.applied - logKept)
	}
	return nil
}

func (c *raftCluster) get(node int, key string) string { return c.hosts[node].store.get(key) }
