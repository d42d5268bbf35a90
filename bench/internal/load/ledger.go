package load

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/quorate/quorate/internal/instant"
)

// The usual case.
const (
	Keys       = 10_000
	ValueBytes = 256
	Clients    = 64
)

// Ledger gives each write a value of its own, and remembers what each key must hold.
type Ledger struct {
	Keys []string

	values    []string
	unchecked []bool
	padding   string
	serial    atomic.Int64
}

// NewLedger returns a ledger of keys that have not been written.
func NewLedger(keys, valueBytes int) *Ledger {
	return &Ledger{Keys: instant.Keys(keys), values: make([]string, keys), unchecked: make([]bool, keys), padding: strings.Repeat("v", valueBytes)}
}

// Next returns a key and a new value, which the caller must then write.
func (l *Ledger) Next(index int) (key, value string) {
	serial := strconv.FormatInt(l.serial.Add(1), 10)
	l.values[index], l.unchecked[index] = serial+l.padding[len(serial):], true
	return l.Keys[index], l.values[index]
}

// Check fails unless value is the last one written to a key.
func (l *Ledger) Check(index int, value string) error {
	if value != l.values[index] {
		return fmt.Errorf("%s holds %.20q, but %.20q was written", l.Keys[index], value, l.values[index])
	}
	return nil
}

// Writes returns puts for this many clients, who share out the stores. No two
// clients write one key, so its last value is known.
func (l *Ledger) Writes(clients int, stores ...Store) Request {
	span := len(l.Keys) - len(l.Keys)%clients
	return func(ctx context.Context, client, turn int) error {
		return l.put(ctx, stores[client%len(stores)], turn%span)
	}
}

func (l *Ledger) put(ctx context.Context, store Store, index int) error {
	key, value := l.Next(index)
	return store.Put(ctx, key, value)
}

// Reads returns gets, each of which is checked.
func (l *Ledger) Reads(stores ...Store) Request {
	return func(ctx context.Context, client, turn int) error {
		index := turn % len(l.Keys)
		value, err := stores[client%len(stores)].Get(ctx, l.Keys[index])
		if err != nil {
			return err
		}
		return l.Check(index, value)
	}
}

// Fill writes every key.
func (l *Ledger) Fill(ctx context.Context, store Store) error {
	return Each(ctx, Clients, len(l.Keys), func(ctx context.Context, _, index int) error { return l.put(ctx, store, index) })
}

// Verify reads back each key that was written since the last call.
func (l *Ledger) Verify(ctx context.Context, clients int, stores ...Store) error {
	defer clear(l.unchecked)
	read := l.Reads(stores...)
	return Each(ctx, clients, len(l.Keys), func(ctx context.Context, client, index int) error {
		if !l.unchecked[index] {
			return nil
		}
		return read(ctx, client, index)
	})
}
