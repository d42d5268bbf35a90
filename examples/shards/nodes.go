package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/quorate/quorate/examples/shards/routing"
	"github.com/quorate/quorate/node"
	"github.com/quorate/quorate/node/seeds"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

var (
	founders = []string{"n1", "n2", "n3"}
	// A node's name is also its directory's.
	nodeName = regexp.MustCompile(`^[a-z0-9-]{1,20}$`)
)

// nodes stands in for a room of machines.
type nodes struct {
	dir           string
	memberTimeout time.Duration
	reconcilers   sync.WaitGroup

	mu      sync.Mutex
	running []*node.Node
}

// start runs a new node, or an old one again from its disk.
func (ns *nodes) start(ctx context.Context, name string) error {
	if !nodeName.MatchString(name) {
		return fmt.Errorf("%q cannot name a node: use up to 20 of a-z, 0-9 and -", name)
	}
	if _, err := ns.find(name); err == nil {
		return fmt.Errorf("%s is already running", name)
	}
	n, err := node.Start(ctx, node.Config{
		Name: name, Dir: filepath.Join(ns.dir, name), Listen: "127.0.0.1:0",
		SeedProviders: []seeds.Provider{ns}, InitialMasterNodes: founders,
		// Short, so that nobody is kept waiting.
		Settings: statemachine.Settings{MemberTimeout: ns.memberTimeout, FindPeersInterval: 100 * time.Millisecond},
		Logger:   slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	// This is the whole application. Both return when the node stops.
	ns.reconcilers.Go(func() { n.Reconcile(context.Background(), routing.Allocate) })
	ns.reconcilers.Go(func() { n.Reconcile(context.Background(), routing.Recover) })

	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.running = append(ns.running, n)
	return nil
}

// end stops a node with [node.Node.Close] or [node.Node.Abort].
func (ns *nodes) end(n *node.Node, how func(*node.Node) error) error {
	ns.mu.Lock()
	ns.running = slices.DeleteFunc(ns.running, func(other *node.Node) bool { return other == n })
	ns.mu.Unlock()
	return how(n)
}

func (ns *nodes) killAll() (err error) {
	for _, n := range ns.all() {
		err = errors.Join(err, ns.end(n, (*node.Node).Abort))
	}
	ns.reconcilers.Wait()
	return err
}

func (ns *nodes) all() []*node.Node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return slices.Clone(ns.running)
}

func (ns *nodes) find(name string) (*node.Node, error) {
	for _, n := range ns.all() {
		if n.Status().Self.Name == name {
			return n, nil
		}
	}
	return nil, fmt.Errorf("no running node is named %q", name)
}

// agreeWith reports whether the members are the running nodes, and enough of them vote.
func (ns *nodes) agreeWith(state *cluster.State) bool {
	running, voters := ns.all(), 0
	for _, n := range running {
		self := n.Status().Self
		if member, _ := state.Members.Get(self.ID); member != self {
			return false
		}
		if state.IsVoter(self.ID) {
			voters++
		}
	}
	return state.Members.Len() == len(running) && voters >= min(len(running), len(founders))
}

// Seeds lets the nodes find each other at whichever ports they got.
func (ns *nodes) Seeds(context.Context) (addresses []string, _ error) {
	for _, n := range ns.all() {
		addresses = append(addresses, n.Address())
	}
	return addresses, nil
}
