package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/quorate/quorate/bench/internal/servers"
	"github.com/quorate/quorate/bench/internal/table"
	"github.com/quorate/quorate/protocol/cluster"
)

// server is a cluster of `quorate node` processes.
type server struct {
	*workload
	cluster *servers.Cluster
}

func startServer(ctx context.Context, w *workload) (server, error) {
	security, err := w.security()
	if err != nil {
		return server{}, err
	}
	var settings []string
	if ca, cert, key := w.certificates(); w.tls {
		settings = []string{"tls.certificate_authority=" + ca, "tls.certificate=" + cert, "tls.key=" + key}
	}
	c, err := servers.New(servers.Quorate(w.binary, security, settings...), w.dir)
	if err != nil {
		return server{}, err
	}
	if err := c.Settle(ctx); err != nil {
		return server{}, errors.Join(err, c.Close())
	}
	return server{w, c}, nil
}

// chosen is the node that the case is about.
func (s server) chosen() *servers.Node {
	if s.follower {
		return s.cluster.Nodes[1]
	}
	return s.cluster.Nodes[0]
}

func (s server) client() httpClient { return httpClient{s.chosen().Client.(servers.QuorateClient)} }

func openHTTP(ctx context.Context, w *workload) ([]operation, func() error, error) {
	s, err := startServer(ctx, w)
	if err != nil {
		return nil, nil, err
	}
	memory := operation{"Node's memory", table.Bytes, func(context.Context) (float64, error) { return s.chosen().Resident() }}
	// Nothing fails before this, so any election came of the load.
	firstTerm := s.cluster.Term
	elections := operation{"Elections", table.Count, func(ctx context.Context) (float64, error) {
		err := s.cluster.Settle(ctx)
		return float64(s.cluster.Term - firstTerm), err
	}}
	lame := operation{"Write, a follower frozen", table.Seconds, s.writeBesideFrozen}
	return append(slices.Insert(w.requests(s.client()), 1, memory), elections, lame), s.cluster.Close, nil
}

func (s server) writeBesideFrozen(ctx context.Context) (float64, error) {
	if err := s.cluster.Nodes[2].Freeze(); err != nil {
		return 0, err
	}
	seconds, err := s.write(s.client()).take(ctx)
	if err != nil {
		return 0, err
	}
	return seconds, s.Reads(s.client())(ctx, 0, 0)
}

type httpClient struct{ servers.QuorateClient }

func (c httpClient) submit(ctx context.Context, txn cluster.Txn) error {
	_, err := c.Submit(ctx, txn)
	return err
}

func (c httpClient) list(ctx context.Context) (int, error) {
	batch, err := c.List(ctx, listPrefix)
	return len(batch.Entries), err
}

func (c httpClient) watch(ctx context.Context, key string, seen func(string)) error {
	for batch, err := range c.Watch(ctx, key) {
		switch {
		case err != nil:
			return err
		case len(batch.Entries) == 0:
			seen("")
		default:
			seen(batch.Entries[0].Value)
		}
	}
	return nil
}

func (c httpClient) backup(ctx context.Context, out io.Writer) error { return c.Backup(ctx, out) }
