// Package zen1 models the coordination protocol of Elasticsearch 6, which
// Quorate's protocol replaced. It is here to fail: a search finds two masters
// that commit different states.
//
// The model is tla/Zen1.tla, action for action, and that module explains each
// rule. Start with [Preset] and [New].
package zen1

import (
	"fmt"

	"github.com/quorate/quorate/spec"
)

// NoSplitBrain is the invariant that no two committed states share a version.
const NoSplitBrain = "NoSplitBrain"

// The actions, by their names in tla/Zen1.tla.
const (
	Ping          = "Ping"
	Elect         = "Elect"
	Write         = "Write"
	Admit         = "Admit"
	Remove        = "Remove"
	Queue         = "Queue"
	Commit        = "Commit"
	Apply         = "Apply"
	LoseMaster    = "LoseMaster"
	TooFewMembers = "TooFewMembers"
	TooFewAcks    = "TooFewAcks"
	MeetRival     = "MeetRival"
	AddNode       = "AddNode"
	RaiseMinimum  = "RaiseMinimum"
)

// Action is one step of a node or of the operator.
type Action struct {
	name  string
	node  node
	peer  node    // whom the node picks, admits, removes or meets
	nodes nodes   // who answered its pings, or who voted for it
	state stateID // what it queues or applies
}

// Model is Zen1 within some bounds.
type Model struct{ bounds Bounds }

var _ spec.Model[State, Action] = Model{}

// New returns the model, or says which bound is out of range.
func New(b Bounds) (Model, error) { return Model{b}, b.validate() }

// Initial returns a cluster in which nobody has a master or a state.
func (m Model) Initial() []State {
	return []State{{running: firstNodes(m.bounds.Nodes), minimum: uint8(m.bounds.Minimum)}}
}

// Fingerprint has no symmetry to use, because ids rank the candidates.
func (Model) Fingerprint(s State) spec.Fingerprint { return spec.Hash(s) }

// Moves holds the guards. [Model.Apply] holds the effects.
func (m Model) Moves(s State, moves []spec.Move[Action]) []spec.Move[Action] {
	offer := func(a Action) {
		moves = append(moves, spec.Move[Action]{Action: a, To: m.Fingerprint(m.Apply(s, a))})
	}
	// The order only chooses among the shortest counterexamples. This one finds
	// the plainest: the last node votes for two others, and both win before either commits.
	for _, offerMoves := range [...]func(*State, node, func(Action)){m.electionMoves, m.followerMoves, m.masterMoves} {
		for n := node(s.running.count()); n != none; n-- {
			offerMoves(&s, n, offer)
		}
	}
	growth, added, raised := m.bounds.Growth, s.running == firstNodes(m.bounds.size()), s.minimum >= m.majority()
	if !added && (growth != RaiseFirst || raised) {
		offer(Action{name: AddNode})
	}
	if growth != NoGrowth && !raised && (growth != AddFirst || added) {
		offer(Action{name: RaiseMinimum})
	}
	return moves
}

func (m Model) majority() uint8 { return uint8(m.bounds.size()/2 + 1) }

func (m Model) canPublish(l local) bool { return int(l.applied.version) < m.bounds.Versions }

func (m Model) electionMoves(s *State, n node, offer func(Action)) {
	l := s.node[n]
	if l.master == none && (l.round == 0 || s.retries() < m.bounds.Retries) {
		for others := range s.running.without(n).subsets() {
			if choice := s.choice(n, others.with(n)); choice != none {
				offer(Action{name: Ping, node: n, peer: choice, nodes: others})
			}
		}
	}
	if l.pick == n && m.canPublish(l) {
		for voters := range l.joins.subsets() {
			if voters.count()+1 == s.minimum {
				offer(Action{name: Elect, node: n, nodes: voters})
			}
		}
	}
}

func (s *State) retries() (total int) {
	for _, l := range s.node {
		total += max(0, int(l.round)-1)
	}
	return total
}

// choice returns whom n picks when the nodes in heard answer its pings.
func (s *State) choice(n node, heard nodes) node {
	var masters nodes
	best := heard.first()
	for p := range heard.all() {
		masters = masters.with(s.node[p].master)
		if s.node[p].applied.version > s.node[best].applied.version {
			best = p
		}
	}
	switch masters = masters.without(none).without(n); {
	case masters != 0:
		return masters.first()
	case heard.count() >= s.minimum:
		return best
	}
	return none
}

func (Model) followerMoves(s *State, n node, offer func(Action)) {
	l := s.node[n]
	for id, p := range s.publications() {
		if l.master != none && (l.master != id.master || id.version <= l.applied.version) {
			continue
		}
		if p.members.without(id.master).has(n) && !p.acks.has(n) {
			offer(Action{name: Queue, node: n, state: id})
		}
		if p.queued.has(n) && p.committed {
			offer(Action{name: Apply, node: n, state: id})
		}
	}
	if l.master != none && l.master != n {
		offer(Action{name: LoseMaster, node: n})
	}
}

func (m Model) masterMoves(s *State, n node, offer func(Action)) {
	l, members := s.node[n], s.members(n)
	if l.master != n {
		return
	}
	for rival := range s.running.without(n).all() {
		if r := s.node[rival]; r.master == rival && r.applied.version >= l.applied.version {
			offer(Action{name: MeetRival, node: n, peer: rival})
		}
	}
	if l.publishing != blank {
		if s.publication(l.publishing).acks.count()+1 >= s.minimum {
			offer(Action{name: Commit, node: n})
		}
		offer(Action{name: TooFewAcks, node: n})
		return
	}
	if members.count() >= 2 && members.count() <= s.minimum {
		offer(Action{name: TooFewMembers, node: n})
	}
	if !m.canPublish(l) {
		return
	}
	offer(Action{name: Write, node: n})
	for joiner := range l.joins.all() {
		offer(Action{name: Admit, node: n, peer: joiner})
	}
	if members.count() > s.minimum {
		for member := range members.without(n).all() {
			offer(Action{name: Remove, node: n, peer: member})
		}
	}
}

// Apply returns the state after an action that [Model.Moves] offered.
func (m Model) Apply(s State, a Action) State {
	n, l := a.node, &s.node[a.node]
	switch a.name {
	case Ping:
		l.pick = a.peer
		l.round++
		if a.peer != n {
			s.node[a.peer].joins = s.node[a.peer].joins.with(n)
		}
	case Elect:
		l.master, l.pick, l.joins = n, none, l.joins&^a.nodes
		s.send(n, s.members(n)|a.nodes.with(n))
	case Write:
		s.send(n, s.members(n))
	case Admit:
		l.joins = l.joins.without(a.peer)
		s.send(n, s.members(n).with(a.peer))
	case Remove:
		s.send(n, s.members(n).without(a.peer))
	case Queue:
		p := s.publication(a.state)
		p.queued, p.acks = p.queued.with(n), p.acks.with(n)
	case Commit:
		s.publication(l.publishing).committed = true
		l.applied, l.publishing = l.publishing, blank
	case Apply:
		p := s.publication(a.state)
		p.queued = p.queued.without(n)
		l.applied, l.master, l.pick = a.state, a.state.master, none
	case LoseMaster, TooFewMembers, TooFewAcks, MeetRival:
		l.master, l.publishing = none, blank
		for _, p := range s.publications() {
			p.queued = p.queued.without(n)
		}
	case AddNode:
		s.running = firstNodes(m.bounds.size())
	case RaiseMinimum:
		s.minimum = m.majority()
	}
	return s
}

func (s *State) send(n node, members nodes) {
	l := &s.node[n]
	l.publishing = stateID{n, l.round, l.applied.version + 1}
	s.publication(l.publishing).members = members
}

// Check checks [NoSplitBrain].
func (Model) Check(s State) *spec.Violation {
	var committed [1 + maxVersions]stateID
	for id, p := range s.publications() {
		if !p.committed {
			continue
		}
		if other := committed[id.version]; other != blank {
			return &spec.Violation{Invariant: NoSplitBrain, Detail: fmt.Sprintf(
				"%v and %v have committed different states as version %d", other.master, id.master, id.version)}
		}
		committed[id.version] = id
	}
	return nil
}
