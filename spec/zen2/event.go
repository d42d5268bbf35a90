package zen2

import (
	"unsafe"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/spec"
)

// kind is the action that takes an event as its input.
type kind uint8

const (
	bootstrap kind = iota
	startJoin
	vote
	propose
	publish
	ack
	commit
	restart
	victory // no action takes it: it is an element of the specification's leaders
)

var actionNames = [...]string{"Bootstrap", "StartJoin", "Vote", "Propose", "Accept", "Ack", "Commit", "Restart"}

// content is an input or an output of a kernel. Each kind uses some of the fields.
type content struct {
	kind     kind
	from, to uint8
	stamp    protocol.Stamp
	// base is a voter's accepted stamp, or a publication's parent.
	base                    protocol.Stamp
	config, committedConfig mask
	value                   int
	// eligible is what the kernel said, and is what other kernels are told.
	// role is the truth, and is what the invariants are told.
	eligible, role bool
}

func (c content) renamed(r *renaming) content {
	c.from, c.to = r[c.from], r[c.to]
	c.config, c.committedConfig = r.mask(c.config), r.mask(c.committedConfig)
	return c
}

func (c content) vote() protocol.Vote {
	return protocol.Vote{From: ids[c.from], To: ids[c.to], Term: c.stamp.Term, Accepted: c.base, Eligible: c.eligible}
}

func (c content) publish() protocol.Publish[int] {
	return protocol.Publish[int]{Stamp: c.stamp, Config: c.config.set(), CommittedConfig: c.committedConfig.set(), Value: c.value}
}

func (c content) publication() spec.Publication[int] {
	return spec.Publication[int]{Publish: c.publish(), From: ids[c.from], Parent: c.base}
}

func (c content) ack() protocol.Ack {
	return protocol.Ack{From: ids[c.from], Stamp: c.stamp, Eligible: c.eligible}
}

func (c content) election() spec.Election {
	return spec.Election{Leader: ids[c.from], Term: c.stamp.Term, Config: c.config.set(), CommittedConfig: c.committedConfig.set()}
}

// stateContent is a publication as a kernel sees it, without sender or parent.
func stateContent(p protocol.Publish[int]) content {
	return content{
		kind: publish, from: nobody, to: nobody, stamp: p.Stamp,
		config: maskOf(p.Config), committedConfig: maskOf(p.CommittedConfig), value: p.Value,
	}
}

// event is the one copy of a content.
type event struct {
	id uint32
	// slot is the event's bit in a kernel's inert set, or 0 if it has none.
	slot uint32
	hash hashes
	content
}

// hashes has one hash for each renaming. A state's hashes are the sum of its
// parts', so a successor's follow from the parts that changed.
type hashes []spec.Fingerprint

func hashAll[T comparable](renamings []renaming, rename func(*renaming) T) hashes {
	all := make(hashes, len(renamings))
	for i := range all {
		all[i] = spec.Hash(rename(&renamings[i]))
	}
	return all
}

func (h hashes) add(other hashes) {
	other = other[:len(h)]
	for i := range h {
		h[i].Hi += other[i].Hi
		h[i].Lo += other[i].Lo
	}
}

func (h hashes) subtract(other hashes) {
	other = other[:len(h)]
	for i := range h {
		h[i].Hi -= other[i].Hi
		h[i].Lo -= other[i].Lo
	}
}

// least returns the least of the sums h+a+b, which all renamings of a state share.
func (h hashes) least(a, b hashes) spec.Fingerprint {
	a, b = a[:len(h)], b[:len(h)]
	best, at := ^uint64(0), 0
	for i := range h {
		if sum := h[i].Hi + a[i].Hi + b[i].Hi; sum < best {
			best, at = sum, i
		}
	}
	return spec.Fingerprint{Hi: best, Lo: h[at].Lo + a[at].Lo + b[at].Lo}
}

// intern returns c's event. The caller holds the lock.
func (m *Model) intern(c content) *event {
	if e := m.eventOf[c]; e != nil {
		return e
	}
	e := &event{content: c, hash: hashAll(m.renamings, c.renamed)}
	if (c.kind == vote || c.kind == ack || c.kind == commit || c.kind == publish && c.from == nobody) && m.slots < inertBits-1 {
		m.slots++
		e.slot, m.slotted[m.slots] = m.slots, e
	}
	m.charge(unsafe.Sizeof(*e))
	e.id, m.eventOf[c] = m.events.add(e), e
	return e
}
