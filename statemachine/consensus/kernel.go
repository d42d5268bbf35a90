// Package consensus is Quorate's safety kernel: the only code that changes a
// node's term, accepted state, votes and acks. Each method that changes a
// [Kernel] is the action of the same name in tla/Quorate.tla, guards first and
// then the effect.
//
// The kernel decides nothing about when to act, and whoever calls it, with
// whatever messages that kernels produced, in whatever order, cannot make two
// nodes commit conflicting states. The caller has three duties:
//
//   - Store [Kernel.Durable] before anything that a call returned leaves the
//     node or is fed back to this kernel.
//   - Bootstrap only with configurations whose quorums all intersect, such as
//     one list of nodes with placeholders for those not yet found.
//   - Give a node that lost its disk a new id.
//
// Most programs want package statemachine, which holds outputs back and makes
// the placeholders, or package node, which also stores the state and the id.
package consensus

import "github.com/quorate/quorate/protocol"

// Durable is the part of a kernel that survives a restart. The zero value is
// that of a new node.
type Durable[V any] struct {
	// Term is the highest that the node has joined. It never votes in that term again.
	Term protocol.Term
	// Accepted is the last state that the node accepted, which may not be committed.
	Accepted protocol.Publish[V]
}

// Kernel is one node's consensus state, replicating values of type V. It is
// not safe for concurrent use.
type Kernel[V any] struct {
	id       protocol.NodeID
	eligible bool

	term     protocol.Term
	accepted protocol.Publish[V]

	termRaised       bool
	votes            protocol.Tally
	won              bool
	publishedVersion protocol.Version
	publishedConfig  protocol.NodeSet
	acks             protocol.Tally
}

// New returns the kernel of a node that starts, or starts again, with what it
// has stored. Only an eligible node's votes and acks count. Spec: Init and Restart.
func New[V any](id protocol.NodeID, eligible bool, stored Durable[V]) *Kernel[V] {
	return &Kernel[V]{
		id:              id,
		eligible:        eligible,
		term:            stored.Term,
		accepted:        stored.Accepted,
		publishedConfig: stored.Accepted.Config,
	}
}

// Restart forgets all that is not durable. Spec: Restart.
func (k *Kernel[V]) Restart() { *k = *New(k.id, k.eligible, k.Durable()) }

// Bootstrap gives a new node its first voting configuration and value.
// Spec: Bootstrap.
func (k *Kernel[V]) Bootstrap(config protocol.NodeSet, value V) error {
	if k.accepted.Config.Len() > 0 {
		return ErrAlreadyBootstrapped
	}
	k.accepted.Config, k.accepted.CommittedConfig, k.accepted.Value = config, config, value
	return nil
}

// StartJoin moves to a higher term and returns that term's one vote. There is
// no other way to raise the term, so no node votes twice. Spec: StartJoin.
func (k *Kernel[V]) StartJoin(s protocol.StartJoin) (protocol.Vote, error) {
	if s.Term <= k.term {
		return protocol.Vote{}, ErrTermNotGreater
	}
	k.term, k.termRaised, k.won = s.Term, true, false
	k.publishedVersion, k.publishedConfig = 0, k.accepted.Config
	k.votes.Reset()
	k.acks.Reset()
	return protocol.Vote{From: k.id, To: s.Candidate, Term: s.Term, Accepted: k.accepted.Stamp, Eligible: k.eligible}, nil
}

// Vote counts a vote, and reports whether it is new. See [Kernel.Won] for the
// result of the election. Spec: Vote.
func (k *Kernel[V]) Vote(v protocol.Vote) (added bool, err error) {
	switch {
	case v.To != k.id:
		return false, ErrWrongCandidate
	case v.Term != k.term:
		return false, ErrTermMismatch
	case !k.termRaised:
		// Replayed votes would re-elect a restarted leader, which has
		// forgotten the versions that it used in this term.
		return false, ErrTermNotRaised
	case v.Accepted.Term > k.accepted.Term:
		return false, ErrFresherTerm
	case v.Accepted.Term == k.accepted.Term && v.Accepted.Version > k.accepted.Version:
		return false, ErrFresherVersion
	case k.accepted.Config.Len() == 0:
		return false, ErrNotBootstrapped
	case !v.Eligible:
		return false, ErrIneligible
	}
	added = k.votes.Add(v.From)
	// The accepted configuration may or may not have been committed elsewhere.
	if !k.won && k.votes.IsQuorumOf(k.accepted.CommittedConfig) && k.votes.IsQuorumOf(k.accepted.Config) {
		k.won, k.publishedVersion = true, k.accepted.Version
	}
	return added, nil
}

// Propose starts a publication. The leader must then accept it like any other
// node. Spec: Propose.
func (k *Kernel[V]) Propose(stamp protocol.Stamp, config protocol.NodeSet, value V) (protocol.Publish[V], error) {
	var none protocol.Publish[V]
	switch {
	case !k.won:
		return none, ErrElectionNotWon
	case k.publishedVersion != k.accepted.Version:
		return none, ErrPreviousNotAccepted
	case stamp.Term != k.term:
		return none, ErrTermMismatch
	case stamp.Version <= k.publishedVersion:
		return none, ErrVersionNotGreater
	case !config.Equal(k.accepted.Config) && !k.accepted.CommittedConfig.Equal(k.accepted.Config):
		return none, ErrReconfigurationInProgress
	case !k.votes.IsQuorumOf(config):
		// The new configuration could otherwise elect a second leader in this term.
		return none, ErrNoVoteQuorum
	}
	k.publishedVersion, k.publishedConfig = stamp.Version, config
	k.acks.Reset()
	return protocol.Publish[V]{Stamp: stamp, Config: config, CommittedConfig: k.accepted.CommittedConfig, Value: value}, nil
}

// Accept replaces the accepted state, both configurations included. A state
// of a new term may have any version. Spec: Accept.
func (k *Kernel[V]) Accept(p protocol.Publish[V]) (protocol.Ack, error) {
	switch {
	case p.Term != k.term:
		return protocol.Ack{}, ErrTermMismatch
	case p.Term == k.accepted.Term && p.Version <= k.accepted.Version:
		return protocol.Ack{}, ErrVersionNotGreater
	}
	k.accepted = p
	return protocol.Ack{From: k.id, Stamp: p.Stamp, Eligible: k.eligible}, nil
}

// Ack counts a node's acceptance of the state being published, and reports
// whether that state is now committed. If so, the caller may send a
// [protocol.Commit] with the ack's stamp. Spec: Ack.
func (k *Kernel[V]) Ack(a protocol.Ack) (committed bool, err error) {
	switch {
	case !k.won:
		return false, ErrElectionNotWon
	case a.Term != k.term:
		return false, ErrTermMismatch
	case a.Version != k.publishedVersion:
		return false, ErrVersionMismatch
	case !a.Eligible:
		return false, ErrIneligible
	}
	k.acks.Add(a.From)
	// During a reconfiguration either configuration may elect the next leader.
	return k.acks.IsQuorumOf(k.accepted.CommittedConfig) && k.acks.IsQuorumOf(k.publishedConfig), nil
}

// Commit learns that the accepted state is committed, which ends any
// reconfiguration that it carries. Spec: Commit.
func (k *Kernel[V]) Commit(c protocol.Commit) error {
	switch {
	case c.Term != k.term:
		return ErrTermMismatch
	case c.Term != k.accepted.Term:
		return ErrAcceptedTermMismatch
	case c.Version != k.accepted.Version:
		return ErrVersionMismatch
	case k.won && k.publishedVersion != k.accepted.Version:
		// The publication under way must be counted against the committed
		// configuration that it was sent with.
		return ErrPublicationInProgress
	}
	k.accepted.CommittedConfig = k.accepted.Config
	return nil
}
