package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"runtime"
	"slices"
	"sync"

	"github.com/quorate/quorate/bench/internal/load"
)

const (
	killedGap      = "Leader killed, to next write"
	frozenGap      = "Leader frozen, to next write"
	falseElections = "Elections with the CPU saturated"
	stoppedGap     = "Leader stopped, longest gap"
	stoppedFailed  = "Leader stopped, failed writes"

	onFollowers = ": clients on the followers"
	onAll       = ": client knows every node"
)

func (r round) kill(ctx context.Context) error {
	return r.failOver(ctx, killedGap, func() error { r.cluster.Nodes[0].Kill(); return nil })
}

func (r round) freeze(ctx context.Context) error {
	return r.failOver(ctx, frozenGap, r.cluster.Nodes[0].Freeze)
}

func (r round) failOver(ctx context.Context, measure string, strike func() error) error {
	defer r.cluster.Nodes[0].Kill()
	_, err := r.probe(ctx, measure, load.Probe{Stores: storesOf(r.cluster.Nodes[1:])}, strike)
	return err
}

func (r round) stopBesideFollowers(ctx context.Context) error {
	return r.stop(ctx, onFollowers, slices.Repeat(storesOf(r.cluster.Nodes[1:]), 2))
}

func (r round) stopBesideAll(ctx context.Context) error {
	// The leader comes first, so a client that keeps to one node is on the one that stops.
	client, err := r.cluster.Dial(r.cluster.Nodes...)
	if err != nil {
		return err
	}
	return r.stop(ctx, onAll, slices.Repeat([]load.Store{client}, 4))
}

func (r round) stop(ctx context.Context, where string, stores []load.Store) error {
	outage, err := r.probe(ctx, stoppedGap+where, load.Probe{Stores: stores, Await: true}, r.cluster.Nodes[0].Stop)
	if err != nil {
		return err
	}
	if outage.Failed > 0 {
		log.Printf("        %d writes failed%s: %v", outage.Failed, where, outage.FirstError)
	}
	r.record(stoppedFailed+where, float64(outage.Failed))
	return nil
}

func (r round) probe(ctx context.Context, measure string, probe load.Probe, strike func() error) (load.Outage, error) {
	outage, err := probe.Run(ctx, strike)
	if err != nil {
		return outage, err
	}
	if view, err := r.cluster.Nodes[1].Client.View(ctx); err != nil || view.Term <= r.cluster.Term {
		return outage, cmp.Or(err, errors.New("the term has not risen, so the node that was struck did not lead"))
	}
	r.record(measure, outage.Gap.Seconds())
	return outage, nil
}

// saturate counts the terms that pass while 64 clients write, and four threads spin for each core.
func (r round) saturate(ctx context.Context) error {
	spinners := 4 * runtime.NumCPU()
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spinners)
	defer runtime.SetDefaultGOMAXPROCS()
	var all sync.WaitGroup
	spinning, cancel := context.WithTimeout(ctx, r.saturateTime)
	defer cancel()
	for range spinners {
		all.Go(func() {
			for spinning.Err() == nil {
				continue
			}
		})
	}
	_, loadErr := load.For(ctx, load.Clients, r.saturateTime, r.ledger.Writes(load.Clients, storesOf(r.cluster.Nodes)...))
	all.Wait()

	before := r.cluster.Term
	if err := r.cluster.Settle(ctx); err != nil {
		return err
	}
	// An election may cost writes, and is counted. Nothing else excuses one.
	if loadErr != nil && r.cluster.Term == before {
		return loadErr
	}
	r.record(falseElections, float64(r.cluster.Term-before))
	return nil
}
