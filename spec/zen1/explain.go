package zen1

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/quorate/quorate/spec"
)

// Describe lists each node's variables, then the cluster's.
func (Model) Describe(s State) []spec.Variable {
	var variables []spec.Variable
	for n := range s.running.all() {
		l := s.node[n]
		for _, v := range [...][2]string{
			{"master", l.master.String()},
			{"pick", l.pick.String()},
			{"publishing", l.publishing.String()},
			{"queue", s.list(func(p *publication) bool { return p.queued.has(n) })},
			{"applied", l.applied.String()},
		} {
			variables = append(variables, spec.Variable{Node: n.String(), Name: v[0], Value: v[1]})
		}
	}
	return append(variables,
		spec.Variable{Name: "minimum", Value: fmt.Sprint(s.minimum)},
		spec.Variable{Name: "committed", Value: s.list(func(p *publication) bool { return p.committed })})
}

func (s *State) list(wanted func(*publication) bool) string {
	var names []string
	for id, p := range s.publications() {
		if wanted(p) {
			names = append(names, id.String())
		}
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// Publishes returns the version that a step began to publish, or 0. The step
// may be this model's or TLC's.
func Publishes(step spec.Step) (version int) {
	for _, c := range step.Changes {
		if c.Name == "publishing" || c.Name == "publishing.version" {
			_, _ = fmt.Sscan(strings.TrimPrefix(c.To, "v"), &version) // "none" leaves it 0
		}
	}
	return version
}

func join(from, to node) spec.Message {
	return spec.Message{Kind: "Join", From: from.String(), To: to.String()}
}

func about(kind string, id stateID, from, to node) spec.Message {
	return spec.Message{Kind: kind, From: from.String(), To: to.String(), Text: id.String()}
}

// Explain says what an action does, and which messages it receives and sends.
func (m Model) Explain(s State, a Action) spec.Step {
	n, after := a.node, m.Apply(s, a)
	step := spec.Step{Action: a.name, Detail: m.detail(&s, a)}
	if a.name == AddNode {
		step.Node = node(m.bounds.size()).String()
	} else if n != none {
		step.Node = n.String()
	}
	switch a.name {
	case Ping:
		if a.peer != n {
			step.Sent = append(step.Sent, join(n, a.peer))
		}
	case Elect:
		for voter := range a.nodes.all() {
			step.Received = append(step.Received, join(voter, n))
		}
	case Admit:
		step.Received = append(step.Received, join(a.peer, n))
	case Queue:
		step.Received = append(step.Received, about("Publish", a.state, a.state.master, n))
		step.Sent = append(step.Sent, about("Ack", a.state, n, a.state.master))
	case Commit:
		id := s.node[n].publishing
		for p := range s.publication(id).acks.all() {
			step.Received = append(step.Received, about("Ack", id, p, n))
		}
		step.Sent = append(step.Sent, spec.Message{Kind: "Commit", From: n.String(), Text: id.String()})
	case Apply:
		step.Received = append(step.Received, spec.Message{Kind: "Commit", From: a.state.master.String(), Text: a.state.String()})
	}
	if id := after.node[n].publishing; id != blank && id != s.node[n].publishing {
		step.Detail += fmt.Sprintf(", and publishes v%d", id.version)
		for p := range after.publication(id).members.without(n).all() {
			step.Sent = append(step.Sent, about("Publish", id, n, p))
		}
	}
	return step
}

func (m Model) detail(s *State, a Action) string {
	l := s.node[a.node]
	switch a.name {
	case Ping:
		choice, heard := "votes for "+a.peer.String(), "hears nobody"
		if a.peer == a.node {
			choice = "picks itself"
		}
		if a.nodes != 0 {
			heard = "hears only " + a.nodes.String()
		}
		if a.nodes.with(a.node) == s.running {
			heard = "hears everyone"
		}
		if l.pick != none {
			return fmt.Sprintf("gives up on %v, %s and %s", l.pick, heard, choice)
		}
		return heard + " and " + choice
	case Elect:
		return fmt.Sprintf("wins with the votes of %v", a.nodes.with(a.node))
	case Write:
		return "takes a client's update"
	case Admit:
		return fmt.Sprintf("admits %v", a.peer)
	case Remove:
		return fmt.Sprintf("cannot reach %v, removes it", a.peer)
	case Queue:
		return fmt.Sprintf("queues and acks %v", a.state)
	case Commit:
		return fmt.Sprintf("commits %v", l.publishing)
	case Apply:
		return fmt.Sprintf("applies %v", a.state)
	case LoseMaster:
		return fmt.Sprintf("cannot reach %v, and drops its queue", l.master)
	case TooFewMembers:
		return "cannot reach a member, would have too few without it, and steps down"
	case TooFewAcks:
		return "gets too few acks in time, and steps down"
	case MeetRival:
		return fmt.Sprintf("meets the rival master %v, and steps down", a.peer)
	case AddNode:
		return fmt.Sprintf("starts as a further eligible node while minimum_master_nodes is %d", s.minimum)
	}
	return fmt.Sprintf("the operator raises minimum_master_nodes to %d", m.majority())
}
