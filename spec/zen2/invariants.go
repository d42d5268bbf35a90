package zen2

import (
	"cmp"
	"errors"
	"slices"
	"unsafe"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/spec"
)

// set is the one copy of a set of events: a node's replies, or the ledger. It
// also holds what [spec.History] has said of them, so that most states are
// cleared without replaying their history.
type set struct {
	members []uint32
	hash    hashes
	// slotted and unslotted are the members as inputs to a kernel.
	slotted   [inertBits / 64]uint64
	unslotted []*event

	// suspect is set if the members alone may break an invariant.
	suspect bool
	// stamps has the bit of each state acked, or in a ledger published.
	stamps uint64
	// votes and acks have the bit of each that really counts.
	votes, acks uint64
	// claims are a ledger's victories and commits.
	claims []claim
	// holdable are the accepted states that a ledger explains.
	holdable []uint32
}

// claim is a victory or a commit, which replies must back.
type claim struct {
	bit    uint8
	byAcks bool
	// quorums has a bit for each set of nodes that is enough.
	quorums uint32
}

// bit numbers a term together with a version or a candidate.
func bit(term protocol.Term, other uint8) uint8 { return uint8(term)*(MaxCount+1) + other }

func stampBit(s protocol.Stamp) uint8 { return bit(s.Term, uint8(s.Version)) }

func (s *set) has(id uint32) bool { return slices.Contains(s.members, id) }

// extend returns the set with one more event.
func (m *Model) extend(id uint32, e *event) uint32 {
	key := pair(id, e.id)
	if result, found := m.extended.get(key); found {
		return uint32(result)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if result, found := m.extended.get(key); found {
		return uint32(result)
	}
	old := m.sets.get(id)
	hash := slices.Clone(old.hash)
	hash.add(e.hash)
	result, found := m.setOf[hash[0]]
	if !found {
		s := &set{members: append(slices.Clip(old.members), e.id), hash: hash, slotted: old.slotted, unslotted: old.unslotted}
		input := e
		if e.kind == publish {
			input = m.intern(stateContent(e.publish()))
		}
		if input.slot != 0 {
			s.slotted[input.slot/64] |= 1 << (input.slot % 64)
		} else if input.kind != victory {
			s.unslotted = append(slices.Clip(s.unslotted), input)
		}
		m.summarize(s)
		m.charge(unsafe.Sizeof(*s))
		result = m.sets.add(s)
		m.setOf[hash[0]] = result
	}
	m.extended.put(key, uint64(result))
	return result
}

// summarize fills in what [Model.Check] needs. The caller holds the lock.
func (m *Model) summarize(s *set) {
	history, events := spec.History[int]{SkipQuorums: true}, m.inCausalOrder(s)
	for _, e := range events {
		s.suspect = s.suspect || e.stamp.Term > MaxCount || e.stamp.Version > MaxCount ||
			e.kind != ack && record(&history, e) != nil
	}
	for _, e := range events {
		switch e.kind {
		case vote:
			if e.role {
				s.votes |= 1 << bit(e.stamp.Term, e.to)
			}
		case ack:
			if s.stamps |= 1 << stampBit(e.stamp); e.role {
				s.acks |= 1 << stampBit(e.stamp)
			}
		case victory:
			s.claims = append(s.claims, claim{bit: bit(e.stamp.Term, e.from), quorums: m.quorums(e.config, e.committedConfig)})
		case publish:
			s.stamps |= 1 << stampBit(e.stamp)
			if history.IsCommitted(e.stamp) {
				s.claims = append(s.claims, claim{bit: stampBit(e.stamp), byAcks: true, quorums: m.quorums(e.config, e.committedConfig)})
			}
			s.holdable = append(s.holdable, m.intern(stateContent(e.publish())).id)
			if completed := e.publish(); history.IsCommitted(e.stamp) {
				completed.CommittedConfig = completed.Config
				s.holdable = append(s.holdable, m.intern(stateContent(completed)).id)
			}
		}
	}
}

// quorums has a bit for each set of nodes with a quorum of both configurations.
func (m *Model) quorums(config, committedConfig mask) uint32 {
	table, found := m.quorumsOf[[2]mask{config, committedConfig}]
	if !found {
		for nodes := range mask(1 << m.bounds.Nodes) {
			if spec.BothQuorums(config.set(), committedConfig.set(), nodes.set().Has) {
				table |= 1 << nodes
			}
		}
		m.quorumsOf[[2]mask{config, committedConfig}] = table
	}
	return table
}

// inCausalOrder sorts events so that each follows its causes.
func (m *Model) inCausalOrder(sets ...*set) []*event {
	var events []*event
	for _, s := range sets {
		for _, id := range s.members {
			events = append(events, m.events.get(id))
		}
	}
	// Votes and victories have version 0, so they come first in their term.
	slices.SortStableFunc(events, func(a, b *event) int { return cmp.Or(a.stamp.Compare(b.stamp), cmp.Compare(a.kind, b.kind)) })
	return events
}

func record(history *spec.History[int], e *event) error {
	truth := e.content
	truth.eligible = truth.role
	switch e.kind {
	case vote:
		return history.Voted(truth.vote())
	case victory:
		return history.Won(e.election())
	case publish:
		return history.Published(e.publication())
	case ack:
		return history.Acked(truth.ack())
	default:
		return history.Committed(e.stamp)
	}
}

// Check implements [spec.Model].
func (m *Model) Check(s State) *spec.Violation {
	if m.cleared(&s) {
		return nil
	}
	violation, _ := errors.AsType[*spec.Violation](m.replay(s))
	return violation
}

// cleared reports whether the summaries show that s breaks no invariant.
func (m *Model) cleared(s *State) bool {
	ledger := m.sets.get(s.ledger)
	var votes, acks [MaxNodes]uint64
	for n := range m.bounds.Nodes {
		replies, accepted := m.sets.get(s.replies[n]), m.kernels.get(s.kernels[n]).accepted
		if replies.suspect || replies.stamps&^ledger.stamps != 0 || accepted != 0 && !slices.Contains(ledger.holdable, accepted) {
			return false
		}
		votes[n], acks[n] = replies.votes, replies.acks
	}
	for _, c := range ledger.claims {
		replies, backers := &votes, uint64(0)
		if c.byAcks {
			replies = &acks
		}
		for n := range m.bounds.Nodes {
			backers |= replies[n] >> c.bit & 1 << n
		}
		if c.quorums>>backers&1 == 0 {
			return false
		}
	}
	return !ledger.suspect
}

// replay has the last word on whether s breaks an invariant.
func (m *Model) replay(s State) error {
	var history spec.History[int]
	for _, e := range m.eventsOf(s) {
		if err := record(&history, e); err != nil {
			return err
		}
	}
	for n, id := range s.kernels[:m.bounds.Nodes] {
		if err := history.Holds(ids[n], m.kernels.get(id).real.Accepted()); err != nil {
			return err
		}
	}
	return nil
}

func (m *Model) eventsOf(s State) []*event {
	sets := []*set{m.sets.get(s.ledger)}
	for _, id := range s.replies[:m.bounds.Nodes] {
		sets = append(sets, m.sets.get(id))
	}
	return m.inCausalOrder(sets...)
}
