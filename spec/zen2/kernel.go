package zen2

import (
	"errors"
	"math/bits"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/statemachine/consensus"
)

const inertBits = 512

// kernel is the one copy of a real kernel in some state. It never changes:
// actions run on clones.
type kernel struct {
	id uint32
	// accepted is the event that stands for its accepted state, or 0 if it has
	// accepted no publication.
	accepted uint32
	// inert has the slots of messages that are known to do nothing here, which is most.
	inert [inertBits / 64]atomic.Uint64
	// own are the actions that need no message.
	own  atomic.Pointer[[]Action]
	hash hashes

	fields fields
	real   *consensus.Kernel[int]
}

// fields is a kernel's snapshot in a form that can be compared and renamed.
type fields struct {
	index, node                     uint8 // where the model runs it, and who it says it is
	role, eligible, termRaised, won bool
	votes, publishedConfig, acks    mask
	term                            protocol.Term
	publishedVersion                protocol.Version
	accepted                        content
}

func (f fields) renamed(r *renaming) fields {
	f.index, f.node, f.accepted = r[f.index], r[f.node], f.accepted.renamed(r)
	f.votes, f.publishedConfig, f.acks = r.mask(f.votes), r.mask(f.publishedConfig), r.mask(f.acks)
	return f
}

// internKernel returns the copy of real. The caller holds the lock.
func (m *Model) internKernel(index uint8, role bool, real *consensus.Kernel[int]) *kernel {
	s := real.Snapshot()
	f := fields{
		index: index, node: indexOf(s.ID), role: role, eligible: s.Eligible, termRaised: s.TermRaised, won: s.Won,
		votes: maskOf(s.Votes), publishedConfig: maskOf(s.PublishedConfig), acks: maskOf(s.Acks),
		term: s.Term, publishedVersion: s.PublishedVersion, accepted: stateContent(s.Accepted),
	}
	if k := m.kernelOf[f]; k != nil {
		return k
	}
	k := &kernel{fields: f, real: real, hash: hashAll(m.renamings, f.renamed)}
	if s.Accepted.Stamp != (protocol.Stamp{}) {
		k.accepted = m.intern(f.accepted).id
	}
	m.charge(unsafe.Sizeof(*k) + unsafe.Sizeof(*real))
	k.id, m.kernelOf[f] = m.kernels.add(k), k
	return k
}

// Action is what the real kernel of one node did with one input.
type Action struct {
	node          uint8
	input, output uint32 // events; output may be 0
	next          uint32 // the kernel after it
}

// offer runs the real kernel. This is the only source of actions, and it
// applies no guard of its own. The caller holds the lock.
func (m *Model) offer(k *kernel, input *event) Action {
	real, role := k.real.Clone(), k.fields.role
	var output *content
	var err error
	switch input.kind {
	case bootstrap:
		err = real.Bootstrap(input.config.set(), 0)
	case startJoin:
		var v protocol.Vote
		v, err = real.StartJoin(protocol.StartJoin{Candidate: ids[input.to], Term: input.stamp.Term})
		if err == nil {
			output = &content{
				kind: vote, from: indexOf(v.From), to: indexOf(v.To), stamp: protocol.Stamp{Term: v.Term},
				base: v.Accepted, eligible: v.Eligible, role: role,
			}
		}
	case vote:
		_, err = real.Vote(input.vote())
	case propose:
		var p protocol.Publish[int]
		if p, err = real.Propose(input.stamp, input.config.set(), input.value); err == nil {
			sent := stateContent(p)
			sent.from, sent.base = k.fields.index, k.fields.accepted.stamp
			output = &sent
		}
	case publish:
		var a protocol.Ack
		if a, err = real.Accept(input.publish()); err == nil {
			output = &content{kind: ack, from: indexOf(a.From), to: nobody, stamp: a.Stamp, eligible: a.Eligible, role: role}
		}
	case ack:
		var committed bool
		if committed, err = real.Ack(input.ack()); committed {
			output = &content{kind: commit, from: nobody, to: nobody, stamp: input.stamp}
		}
	case commit:
		err = real.Commit(protocol.Commit{Stamp: input.stamp})
	case restart:
		if input.role == role {
			real.Restart()
		} else {
			real, role = consensus.New(ids[k.fields.index], input.role, real.Durable()), input.role
		}
	}
	var refusal consensus.Refusal
	errors.As(err, &refusal)
	m.outcomes[Outcome{actionNames[input.kind], refusal}] = true

	// Even a refusal's effects are kept: it should have none.
	next := m.internKernel(k.fields.index, role, real)
	action := Action{node: k.fields.index, input: input.id, next: next.id}
	if after := next.fields; after.won && (!k.fields.won || k.fields.term != after.term) {
		// Only Vote wins, and it sends nothing. A kernel that wins in any
		// other way is judged on that, rather than on what it sent.
		output = &content{
			kind: victory, from: after.index, to: nobody, stamp: protocol.Stamp{Term: after.term},
			config: after.accepted.config, committedConfig: after.accepted.committedConfig,
		}
	}
	if output != nil {
		action.output = m.intern(*output).id
	}
	return action
}

// receive returns what k does with a message.
func (m *Model) receive(k *kernel, message *event) Action {
	key := pair(k.id, message.id)
	result, found := m.received.get(key)
	if !found {
		m.mu.Lock()
		defer m.mu.Unlock()
		if result, found = m.received.get(key); !found {
			action := m.offer(k, message)
			result = pair(action.next, action.output)
			if action.next == k.id && action.output == 0 && message.slot != 0 {
				k.inert[message.slot/64].Or(1 << (message.slot % 64))
			} else {
				m.received.put(key, result)
			}
		}
	}
	return Action{node: k.fields.index, input: message.id, next: uint32(result >> 32), output: uint32(result)}
}

// ownActions returns what k does with every input that is not a message.
func (m *Model) ownActions(k *kernel) []Action {
	if own := k.own.Load(); own != nil {
		return *own
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if own := k.own.Load(); own != nil {
		return *own
	}
	var own []Action
	for _, input := range m.ownInputs(k.fields) {
		if action := m.offer(k, input); action.next != k.id || action.output != 0 {
			own = append(own, action)
		}
	}
	m.cached.Add(uint64(cap(own)) * uint64(unsafe.Sizeof(Action{})))
	k.own.Store(&own)
	return own
}

// situation is all that a node's own inputs depend on.
type situation struct {
	index   uint8
	role    bool
	config  mask
	version protocol.Version
}

// ownInputs is where the bounds apply. Spec: DoBootstrap, DoStartJoin,
// DoPropose and DoRestart, except that Propose is offered every term.
func (m *Model) ownInputs(f fields) []*event {
	b, same := m.bounds, situation{f.index, f.role, f.accepted.config, f.accepted.stamp.Version}
	if inputs, found := m.inputs[same]; found {
		return inputs
	}
	var inputs []*event
	add := func(c content) { inputs = append(inputs, m.intern(c)) }
	listed, nodes := mask(1<<b.listed()-1), mask(1<<b.Nodes-1)
	placeholders := mask(1<<b.placeholders()-1) << MaxNodes
	versions := b.Versions
	if !b.VersionGaps {
		versions = min(versions, int(same.version)+1)
	}
	for config := range mask(len(nodeSets)) {
		size := bits.OnesCount8(uint8(config))
		if config&^(listed|placeholders) == 0 && size == b.listed() && config>>f.index&1 == 1 {
			add(content{kind: bootstrap, config: config})
		}
		if config != f.accepted.config && (config&^nodes != 0 || !slices.Contains(b.ConfigSizes, size)) {
			continue
		}
		for i := range b.Terms * versions * b.Values {
			stamp := protocol.Stamp{Term: protocol.Term(1 + i%b.Terms), Version: protocol.Version(1 + i/b.Terms%versions)}
			add(content{kind: propose, stamp: stamp, config: config, value: 1 + i/b.Terms/versions})
		}
	}
	for term := range protocol.Term(b.Terms) {
		for candidate := range uint8(b.Nodes) {
			add(content{kind: startJoin, to: candidate, stamp: protocol.Stamp{Term: term + 1}})
		}
	}
	if b.Restarts {
		add(content{kind: restart, role: f.role})
	}
	if b.RoleChanges {
		add(content{kind: restart, role: !f.role})
	}
	m.inputs[same] = inputs
	return inputs
}
