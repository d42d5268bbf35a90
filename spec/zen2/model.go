// Package zen2 is the model that drives the real kernel, package consensus,
// through the behaviours of tla/Quorate.tla. It offers every input within the
// [Bounds] to every kernel, and repeats none of the kernel's guards.
//
// Start with [Model.Moves]. It is fast because each distinct kernel, message
// and set of messages exists once, and the real kernel's answer to each input
// is remembered. A state is then a few indexes.
package zen2

import (
	"maps"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/statemachine/consensus"
)

// State is the state of a cluster. [Model.View] spells it out.
type State struct {
	kernels [MaxNodes]uint32
	// The messages are split so that each part has few distinct values.
	replies [MaxNodes]uint32 // the votes and acks that each node has sent
	ledger  uint32           // victories, publications and commits
}

// Model is a [spec.Model] of a cluster of real kernels.
type Model struct {
	bounds    Bounds
	renamings []renaming
	zero      hashes

	kernels  pool[kernel]
	events   pool[event]
	sets     pool[set]
	received memo // kernel, message → kernel, output
	extended memo // set, event → set
	slotted  [inertBits]*event

	cached atomic.Uint64

	_         [64]byte // keeps the lock off the cache line of what every move reads
	mu        sync.Mutex
	kernelOf  map[fields]*kernel
	eventOf   map[content]*event
	setOf     map[spec.Fingerprint]uint32
	inputs    map[situation][]*event
	outcomes  map[Outcome]bool
	quorumsOf map[[2]mask]uint32
	slots     uint32
}

// New returns the model with these bounds. With symmetry, states that differ
// only in the names of nodes count as one.
func New(bounds Bounds, symmetry bool) (*Model, error) {
	if err := bounds.Validate(); err != nil {
		return nil, err
	}
	m := &Model{
		bounds: bounds, renamings: bounds.renamings(),
		kernelOf: map[fields]*kernel{}, eventOf: map[content]*event{}, setOf: map[spec.Fingerprint]uint32{},
		inputs: map[situation][]*event{}, outcomes: map[Outcome]bool{}, quorumsOf: map[[2]mask]uint32{},
	}
	if !symmetry {
		m.renamings = m.renamings[:1]
	}
	m.zero = make(hashes, len(m.renamings))
	m.received.init(&m.cached)
	m.extended.init(&m.cached)
	m.sets.add(&set{hash: m.zero})
	return m, nil
}

// emptySet is the first in the pool.
const emptySet = 1

// Renamings implements [spec.Symmetric].
func (m *Model) Renamings() int { return len(m.renamings) }

// CacheBytes implements [spec.Caching]. It is an estimate.
func (m *Model) CacheBytes() uint64 { return m.cached.Load() }

// charge counts an interned thing of this size, with its hashes and what its
// table and slices add.
func (m *Model) charge(size uintptr) {
	const overhead = 320
	m.cached.Add(uint64(size + overhead + uintptr(len(m.renamings))*unsafe.Sizeof(spec.Fingerprint{})))
}

// Initial returns the one initial state. Spec: Init.
func (m *Model) Initial() []State {
	m.mu.Lock()
	defer m.mu.Unlock()
	b, s := m.bounds, State{ledger: emptySet}
	for n := range b.Nodes {
		var stored consensus.Durable[int]
		if b.Start == Preformed && n < b.listed() {
			listed := mask(1<<b.listed() - 1).set()
			stored.Accepted.Config, stored.Accepted.CommittedConfig = listed, listed
		}
		role := n < b.Nodes-b.Ineligible
		s.kernels[n], s.replies[n] = m.internKernel(uint8(n), role, consensus.New(ids[n], role, stored)).id, emptySet
	}
	return []State{s}
}

// sum appends the hashes of s to an empty slice.
func (m *Model) sum(s *State, sum hashes) hashes {
	sum = append(sum, m.sets.get(s.ledger).hash...)
	for n := range m.bounds.Nodes {
		sum.add(m.kernels.get(s.kernels[n]).hash)
		sum.add(m.sets.get(s.replies[n]).hash)
	}
	return sum
}

// Fingerprint implements [spec.Model].
func (m *Model) Fingerprint(s State) spec.Fingerprint { return m.sum(&s, nil).least(m.zero, m.zero) }

// Moves offers every message, and every other input within the bounds, to
// every node. It leaves out the actions that change nothing. Spec: Next.
func (m *Model) Moves(s State, moves []spec.Move[Action]) []spec.Move[Action] {
	var room [6]spec.Fingerprint
	sum, ledger := m.sum(&s, room[:0]), m.sets.get(s.ledger)
	slotted := ledger.slotted
	for n := range m.bounds.Nodes {
		for word, slots := range &m.sets.get(s.replies[n]).slotted {
			slotted[word] |= slots
		}
	}
	for n := range m.bounds.Nodes {
		k, replies := m.kernels.get(s.kernels[n]), m.sets.get(s.replies[n])
		try := func(a Action) {
			sent := m.zero
			if a.output != 0 && !replies.has(a.output) && !ledger.has(a.output) {
				sent = m.events.get(a.output).hash
			} else if a.output = 0; a.next == k.id {
				return
			}
			moves = append(moves, spec.Move[Action]{Action: a, To: sum.least(m.kernels.get(a.next).hash, sent)})
		}
		sum.subtract(k.hash)
		for _, a := range m.ownActions(k) {
			try(a)
		}
		for word, slots := range slotted {
			for slots &^= k.inert[word].Load(); slots != 0; slots &= slots - 1 {
				try(m.receive(k, m.slotted[word*64+bits.TrailingZeros64(slots)]))
			}
		}
		for _, message := range ledger.unslotted {
			try(m.receive(k, message))
		}
		for sender := range m.bounds.Nodes {
			for _, message := range m.sets.get(s.replies[sender]).unslotted {
				try(m.receive(k, message))
			}
		}
		sum.add(k.hash)
	}
	return moves
}

// Apply implements [spec.Model].
func (m *Model) Apply(s State, a Action) State {
	s.kernels[a.node] = a.next
	if a.output != 0 {
		if e := m.events.get(a.output); e.kind == vote || e.kind == ack {
			s.replies[a.node] = m.extend(s.replies[a.node], e)
		} else {
			s.ledger = m.extend(s.ledger, e)
		}
	}
	return s
}

// Outcome is an action, with the reason for refusing it or else 0.
type Outcome struct {
	Action  string
	Refusal consensus.Refusal
}

// Outcomes returns every answer that a kernel has given in the states visited so far.
func (m *Model) Outcomes() []Outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Keys(m.outcomes))
}
