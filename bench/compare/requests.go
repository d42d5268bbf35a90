package main

import (
	"context"

	"github.com/quorate/quorate/bench/internal/load"
)

const (
	writeRate = "Writes, 64 clients"
	writeP99  = "Write p99, 64 clients"
	writeP50  = "Write p50, 1 client"
	readRate  = "Linearizable reads, 64 clients"
)

// placement is a way to connect 64 clients. Each product is judged by its best.
type placement struct {
	name        string
	spread, own bool
}

func (c *comparison) placements() []placement {
	all := []placement{{name: "on the leader"}, {name: "spread", spread: true}}
	if c.ownConnections {
		all = append(all, placement{name: "on the leader, own connections", own: true}, placement{"spread, own connections", true, true})
	}
	return all
}

func (p placement) of(measure string) string { return measure + " " + p.name }

func (r round) connect(p placement) (stores []load.Store, err error) {
	nodes := r.cluster.Nodes
	if !p.spread {
		nodes = nodes[:1]
	}
	if !p.own {
		return storesOf(nodes), nil
	}
	for i := range load.Clients {
		client, err := r.cluster.Dial(nodes[i%len(nodes)])
		if err != nil {
			return nil, err
		}
		stores = append(stores, client)
	}
	return stores, nil
}

func (r round) timedWrites(ctx context.Context, clients int, stores ...load.Store) (load.Result, error) {
	result, err := load.Warm(ctx, clients, r.loadTime, r.ledger.Writes(clients, stores...))
	if err != nil {
		return result, err
	}
	return result, r.ledger.Verify(ctx, load.Clients, r.cluster.Nodes[0].Client)
}

func (r round) throughput(ctx context.Context) error {
	for _, p := range r.placements() {
		stores, err := r.connect(p)
		if err != nil {
			return err
		}
		if r.wants(partWrites) {
			result, err := r.timedWrites(ctx, load.Clients, stores...)
			if err != nil {
				return err
			}
			r.record(p.of(writeRate), result.Rate())
			r.record(p.of(writeP99), result.Percentile(99))
		}
		if r.wants(partReads) {
			result, err := load.Warm(ctx, load.Clients, r.loadTime, r.ledger.Reads(stores...))
			if err != nil {
				return err
			}
			r.record(p.of(readRate), result.Rate())
		}
	}
	return nil
}

func (r round) latency(ctx context.Context) error {
	result, err := r.timedWrites(ctx, 1, r.cluster.Nodes[0].Client)
	if err == nil {
		r.record(writeP50, result.Percentile(50))
	}
	return err
}
