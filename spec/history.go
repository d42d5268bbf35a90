package spec

import (
	"fmt"
	"slices"

	"github.com/quorate/quorate/protocol"
)

// The invariants, by their names in tla/Quorate.tla.
const (
	OneVotePerTerm       = "OneVotePerTerm"
	OneLeaderPerTerm     = "OneLeaderPerTerm"
	LeaderHadQuorums     = "LeaderHadQuorums"
	OneValuePerStamp     = "OneValuePerStamp"
	AcceptedWasPublished = "AcceptedWasPublished"
	OneChangeAtATime     = "OneChangeAtATime"
	OneChain             = "OneChain"
	CommitsAreKept       = "CommitsAreKept"
	CommitHadQuorums     = "CommitHadQuorums"
)

// Election is a node's victory in a term, with the configurations of the state
// that it had accepted at that moment.
type Election struct {
	Leader                  protocol.NodeID
	Term                    protocol.Term
	Config, CommittedConfig protocol.NodeSet
}

// Publication is a proposed state, with its place in the family tree.
type Publication[V any] struct {
	protocol.Publish[V]
	// From is the leader that proposed it.
	From protocol.NodeID
	// Parent names the state that the leader had accepted when it proposed.
	// The zero Stamp is the initial state.
	Parent protocol.Stamp
}

// History checks Quorate's invariants against the events of one cluster, each
// reported after those that caused it. V stands for the application's value,
// and is usually a digest. The zero History is ready to use.
//
// An event may be reported again. Leave out steps that a crash undid before
// any of their outputs left the node. Every error is a *[Violation]. An event
// costs about as much in a long history as in a short one.
type History[V comparable] struct {
	// SkipQuorums leaves LeaderHadQuorums and CommitHadQuorums to a caller
	// that reports no votes or acks.
	SkipQuorums bool

	votes   map[ballot]protocol.Vote
	leaders map[protocol.Term]protocol.NodeID
	states  []*published[V] // ascending by stamp
	commits []protocol.Stamp
}

type ballot struct {
	voter protocol.NodeID
	term  protocol.Term
}

type published[V any] struct {
	Publication[V]
	acks      protocol.Tally
	committed bool
}

func violated(invariant, format string, args ...any) error {
	return &Violation{Invariant: invariant, Detail: fmt.Sprintf(format, args...)}
}

// Voted records a vote. Set its Eligible from the node's real role, rather
// than trusting the kernel to have done so.
func (h *History[V]) Voted(v protocol.Vote) error {
	if first, found := h.votes[ballot{v.From, v.Term}]; found && first != v {
		return violated(OneVotePerTerm, "%s voted twice in term %d, for %s and for %s", v.From, v.Term, first.To, v.To)
	}
	if h.votes == nil {
		h.votes = map[ballot]protocol.Vote{}
	}
	h.votes[ballot{v.From, v.Term}] = v
	return nil
}

// Won records that a kernel's Won became true.
func (h *History[V]) Won(e Election) error {
	if first, found := h.leaders[e.Term]; found && first != e.Leader {
		return violated(OneLeaderPerTerm, "%s and %s both won term %d", first, e.Leader, e.Term)
	}
	if h.leaders == nil {
		h.leaders = map[protocol.Term]protocol.NodeID{}
	}
	h.leaders[e.Term] = e.Leader
	voted := func(id protocol.NodeID) bool {
		vote := h.votes[ballot{id, e.Term}]
		return vote.Eligible && vote.To == e.Leader
	}
	if !h.SkipQuorums && !BothQuorums(e.Config, e.CommittedConfig, voted) {
		return violated(LeaderHadQuorums, "%s won term %d without eligible votes from %s",
			e.Leader, e.Term, quorums(e.Config, e.CommittedConfig))
	}
	return nil
}

// BothQuorums reports whether counts holds for a quorum of each configuration.
// It does its own counting, so that it does not share a mistake with the kernel.
func BothQuorums(config, committedConfig protocol.NodeSet, counts func(protocol.NodeID) bool) bool {
	for _, set := range [...]protocol.NodeSet{config, committedConfig} {
		lead := 0
		for id := range set.All() {
			if counts(id) {
				lead++
			} else {
				lead--
			}
		}
		if lead <= 0 {
			return false
		}
	}
	return true
}

func quorums(config, committedConfig protocol.NodeSet) string {
	if config.Equal(committedConfig) {
		return fmt.Sprintf("a quorum of %v", config)
	}
	return fmt.Sprintf("quorums of both %v and %v", committedConfig, config)
}

// Published records the result of a Propose.
func (h *History[V]) Published(p Publication[V]) error {
	if h.leaders[p.Term] != p.From {
		return violated(OneLeaderPerTerm, "%s published %v without winning that term", p.From, p.Stamp)
	}
	at, first := h.find(p.Stamp)
	if first != nil {
		if first.Parent != p.Parent || !sameContent(first.Publish, p.Publish) || !first.CommittedConfig.Equal(p.CommittedConfig) {
			return violated(OneValuePerStamp, "%v was published twice: as %s, and as %s", p.Stamp, first.content(), p.content())
		}
		return nil
	}
	_, parent := h.find(p.Parent)
	if !p.Parent.Before(p.Stamp) || parent == nil && p.Parent != (protocol.Stamp{}) {
		return violated(OneChain, "%v builds on %v, which is not an earlier publication", p.Stamp, p.Parent)
	}
	h.states = slices.Insert(h.states, at, &published[V]{Publication: p})
	// Parents are older than their children, so every later state descends
	// from a commit exactly if no state's link to its parent jumps over it.
	if next, _ := slices.BinarySearchFunc(h.commits, p.Stamp, protocol.Stamp.Compare); next > 0 && p.Parent.Before(h.commits[next-1]) {
		return lost(p, h.commits[next-1])
	}
	if parent != nil && (!parent.permits(p.CommittedConfig) || !p.Config.Equal(parent.Config) && !p.CommittedConfig.Equal(parent.Config)) {
		return violated(OneChangeAtATime, "%v has %s, but its parent has %s and committed is %t",
			p.Stamp, p.content(), parent.content(), parent.committed)
	}
	return nil
}

func (p Publication[V]) content() string {
	return fmt.Sprintf("(value %v, config %v, committed config %v, parent %v)", p.Value, p.Config, p.CommittedConfig, p.Parent)
}

func sameContent[V comparable](a, b protocol.Publish[V]) bool {
	return a.Value == b.Value && a.Config.Equal(b.Config)
}

// permits reports whether a node that holds p may take config as committed.
func (p *published[V]) permits(config protocol.NodeSet) bool {
	return config.Equal(p.CommittedConfig) || p.committed && config.Equal(p.Config)
}

func lost[V any](p Publication[V], commit protocol.Stamp) error {
	return violated(CommitsAreKept, "%v is committed, but %s published %v on top of %v", commit, p.From, p.Stamp, p.Parent)
}

// Holds checks a node's accepted state, at any time, and records nothing.
func (h *History[V]) Holds(node protocol.NodeID, accepted protocol.Publish[V]) error {
	if accepted.Stamp == (protocol.Stamp{}) {
		return nil
	}
	if _, p := h.find(accepted.Stamp); p == nil || !sameContent(p.Publish, accepted) || !p.permits(accepted.CommittedConfig) {
		return violated(AcceptedWasPublished, "%s holds %v with value %v, config %v and committed config %v, which no publication or commit gave it",
			node, accepted.Stamp, accepted.Value, accepted.Config, accepted.CommittedConfig)
	}
	return nil
}

// Acked records an ack. Set its Eligible as for [History.Voted].
func (h *History[V]) Acked(a protocol.Ack) error {
	_, p := h.find(a.Stamp)
	if p == nil {
		return violated(AcceptedWasPublished, "%s acked %v, which nobody published", a.From, a.Stamp)
	}
	if a.Eligible {
		p.acks.Add(a.From)
	}
	return nil
}

// Committed records that a leader's Ack reported a commit.
func (h *History[V]) Committed(stamp protocol.Stamp) error {
	at, p := h.find(stamp)
	switch {
	case p == nil:
		return violated(OneChain, "%v is committed, but nobody published it", stamp)
	case p.committed:
		return nil
	case !h.SkipQuorums && !BothQuorums(p.Config, p.CommittedConfig, p.acks.Has):
		return violated(CommitHadQuorums, "%v is committed with eligible acks from %v, but needs %s",
			stamp, p.acks.Set(), quorums(p.Config, p.CommittedConfig))
	}
	p.committed = true
	place, _ := slices.BinarySearchFunc(h.commits, stamp, protocol.Stamp.Compare)
	h.commits = slices.Insert(h.commits, place, stamp)
	for _, later := range h.states[at+1:] {
		if later.Parent.Before(stamp) {
			return lost(later.Publication, stamp)
		}
		if later.committed {
			break // the rest are known to descend from this one
		}
	}
	return nil
}

// IsCommitted reports whether [History.Committed] has recorded stamp.
func (h *History[V]) IsCommitted(stamp protocol.Stamp) bool {
	_, p := h.find(stamp)
	return p != nil && p.committed
}

// Publication returns what was published as stamp.
func (h *History[V]) Publication(stamp protocol.Stamp) (_ Publication[V], found bool) {
	if _, p := h.find(stamp); p != nil {
		return p.Publication, true
	}
	return Publication[V]{}, false
}

func (h *History[V]) find(stamp protocol.Stamp) (int, *published[V]) {
	at, found := slices.BinarySearchFunc(h.states, stamp, func(p *published[V], s protocol.Stamp) int { return p.Compare(s) })
	if !found {
		return at, nil
	}
	return at, h.states[at]
}
