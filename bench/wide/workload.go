package main

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"github.com/quorate/quorate/bench/internal/load"
	"github.com/quorate/quorate/node/certs"
	"github.com/quorate/quorate/protocol/cluster"
)

// variant is the base case with one thing changed.
type variant struct {
	name, title      string
	keys, valueBytes int
	follower, tls    bool
}

// Large values come with fewer keys, to stay well below the limit on a state.
var variants = []variant{
	{"base", "10,000 keys, 256 B, leader", load.Keys, load.ValueBytes, false, false},
	{"follower", "Follower", load.Keys, load.ValueBytes, true, false},
	{"tls", "TLS", load.Keys, load.ValueBytes, false, true},
	{"100keys", "100 keys", 100, load.ValueBytes, false, false},
	{"1Mkeys", "1,000,000 keys", 1_000_000, load.ValueBytes, false, false},
	{"16B", "16 B", load.Keys, 16, false, false},
	{"4KiB", "4 KiB", load.Keys, 4 << 10, false, false},
	{"64KiB", "64 KiB, 1,000 keys", 1000, 64 << 10, false, false},
	{"1MiB", "1 MiB, 100 keys", 100, 1 << 20, false, false},
}

const (
	// listed keys have listPrefix, which lies in the middle of the rest.
	listed     = 100
	listPrefix = "key-8/"
)

// workload is a variant's data, for one cluster.
type workload struct {
	variant
	*load.Ledger
	each        time.Duration
	dir, binary string
}

func newWorkload(v variant, each time.Duration, dir, binary string) *workload {
	w := &workload{v, load.NewLedger(v.keys, v.valueBytes), each, dir, binary}
	for i := range listed {
		w.Keys[i] = fmt.Sprint(listPrefix, i)
	}
	return w
}

func (w *workload) file(name string) string { return filepath.Join(w.dir, name) }

// clients is 64, or as many as half fill a node's queue of requests.
func (w *workload) clients() int { return min(load.Clients, 32<<20/w.valueBytes) }

// puts returns a transaction that gives new values to count keys.
func (w *workload) puts(first, count int) cluster.Txn {
	ops := make([]cluster.Op, count)
	for i := range ops {
		ops[i] = cluster.Put(w.Next((first + i) % w.keys))
	}
	return cluster.Do(ops...)
}

// checkAll fails unless state holds the last value of every key.
func (w *workload) checkAll(state *cluster.State) error {
	for i, key := range w.Keys {
		entry, _ := state.Data.Get(key)
		if err := w.Check(i, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

// certificates are the files for the authority, a certificate that all share, and its key.
func (w *workload) certificates() (ca, cert, key string) {
	return w.file(certs.AuthorityName + ".crt"), w.file("all.crt"), w.file("all.key")
}

// security makes the certificates, or returns nil if TLS is off.
func (w *workload) security() (*tls.Config, error) {
	if !w.tls {
		return nil, nil
	}
	if _, err := certs.Issue(w.dir, 24*time.Hour, certs.Request{Name: "all"}); err != nil {
		return nil, err
	}
	return certs.Load(w.certificates())
}
