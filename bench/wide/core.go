package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorate/quorate/bench/internal/table"
	"github.com/quorate/quorate/internal/instant"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

// core makes requests of one state machine. Waiting is simulated, so each time is all nodes' CPU.
// Watches, backups and TLS belong to the layers above.
type core struct {
	cluster *instant.Cluster
	host    *instant.Host
}

func openCore(_ context.Context, w *workload) ([]operation, func() error, error) {
	nodes, err := instant.Start(3, 0, statemachine.Settings{})
	if err != nil {
		return nil, nil, err
	}
	c := &core{cluster: nodes}
	choose := func(context.Context) error {
		nodes.Wait(time.Second)
		at := slices.IndexFunc(nodes.Hosts, func(h *instant.Host) bool { return (h == nodes.Leader()) != w.follower })
		if at < 0 {
			return errors.New("there is no leader")
		}
		c.host = nodes.Hosts[at]
		return nil
	}
	holdsAll := func(context.Context) error { return w.checkAll(c.host.State()) }
	return []operation{
		w.fill(c.submit), w.write(c), c.batches(w), w.transaction(c.submit), w.read(c), w.list(c.list),
		once(cleanRestart, func(context.Context) error {
			c.host.Stop(nodes.Now)
			nodes.Run(c.host)
			return c.restart(c.host.Status().Self, c.host.Stored)
		}, choose),
		once(killRestart, func(context.Context) error { return c.restart(c.host.Status().Self, c.host.Stored) }, choose),
		once(join, func(context.Context) error {
			self := c.host.Status().Self
			self.ID = "replacement"
			return c.restart(self, statemachine.Stored{})
		}, holdsAll),
	}, func() error { return nil }, choose(context.Background())
}

func (c *core) submit(_ context.Context, txn cluster.Txn) error { return c.cluster.Commit(c.host, txn) }

func (c *core) Put(ctx context.Context, key, value string) error {
	return c.submit(ctx, cluster.Do(cluster.Put(key, value)))
}

// batches stands for many clients, whose writes a node would gather so.
func (c *core) batches(w *workload) operation {
	txns := make([]cluster.Txn, w.clients())
	batch := w.median("", func(_ context.Context, _, turn int) error {
		for i := range txns {
			txns[i] = w.puts(turn*len(txns)+i, 1)
		}
		return c.cluster.Commit(c.host, txns...)
	})
	return operation{manyWrites, table.PerSecond, func(ctx context.Context) (float64, error) {
		seconds, err := batch.take(ctx)
		return float64(len(txns)) / seconds, err
	}}
}

func (c *core) read(context.Context) (*cluster.State, error) {
	c.cluster.Answers = c.cluster.Answers[:0]
	c.host.Read(c.cluster.Now, 0)
	c.cluster.Run(c.host)
	if answers := c.cluster.Answers; len(answers) != 1 || answers[0].State == nil {
		return nil, fmt.Errorf("a read got the answers %v", answers)
	}
	return c.cluster.Answers[0].State, nil
}

func (c *core) Get(ctx context.Context, key string) (string, error) {
	state, err := c.read(ctx)
	if err != nil {
		return "", err
	}
	entry, _ := state.Data.Get(key)
	return entry.Value, nil
}

func (c *core) list(ctx context.Context) (int, error) { return countListed(c.read(ctx)) }

func countListed(state *cluster.State, err error) (count int, _ error) {
	if err != nil {
		return 0, err
	}
	for range state.Data.List(listPrefix) {
		count++
	}
	return count, nil
}

// restart puts a new state machine on the host, and runs until it is ready.
func (c *core) restart(self cluster.Member, stored statemachine.Stored) (err error) {
	config := statemachine.Config{
		Self:   cluster.Member{ID: self.ID, Address: self.Address, Eligible: true},
		Random: uint64(c.cluster.Now), Seeds: []cluster.Address{"n1", "n2", "n3"},
	}
	if c.host.Node, err = statemachine.New(c.cluster.Now, config, stored); err != nil {
		return err
	}
	c.cluster.Run(c.host)
	for end := c.cluster.Now + time.Minute; !c.host.Status().Ready; c.cluster.Wait(100 * time.Millisecond) {
		if c.cluster.Now > end {
			return fmt.Errorf("it is not ready: %v", c.host.Diagnose())
		}
	}
	return nil
}
