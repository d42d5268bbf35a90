package zen2

import (
	"fmt"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/statemachine/consensus"
)

// View is a state as the variables of the specification. The lists are in order of stamp.
type View struct {
	Nodes []consensus.Snapshot[int]
	// Leaders and the rest are all that has ever happened or been sent.
	Leaders      []spec.Election
	Votes        []protocol.Vote
	Publications []spec.Publication[int]
	Acks         []protocol.Ack
	Commits      []protocol.Stamp
}

// View spells out a state.
func (m *Model) View(s State) View {
	var v View
	for _, id := range s.kernels[:m.bounds.Nodes] {
		v.Nodes = append(v.Nodes, m.kernels.get(id).real.Snapshot())
	}
	for _, e := range m.eventsOf(s) {
		switch e.kind {
		case victory:
			v.Leaders = append(v.Leaders, e.election())
		case vote:
			v.Votes = append(v.Votes, e.vote())
		case publish:
			v.Publications = append(v.Publications, e.publication())
		case ack:
			v.Acks = append(v.Acks, e.ack())
		case commit:
			v.Commits = append(v.Commits, e.stamp)
		}
	}
	return v
}

// Describe implements [spec.Model]. Messages are left to [Model.Explain].
func (m *Model) Describe(s State) []spec.Variable {
	var variables []spec.Variable
	for n, id := range s.kernels[:m.bounds.Nodes] {
		k := m.kernels.get(id).real.Snapshot()
		add := func(name, value string) {
			variables = append(variables, spec.Variable{Node: string(ids[n]), Name: name, Value: value})
		}
		add("eligible", fmt.Sprint(k.Eligible))
		add("term", fmt.Sprint(k.Term))
		add("accepted", fmt.Sprintf("t%d.v%d", k.Accepted.Term, k.Accepted.Version))
		add("value", fmt.Sprint(k.Accepted.Value))
		add("config", k.Accepted.Config.String())
		add("committedConfig", k.Accepted.CommittedConfig.String())
		add("termRaised", fmt.Sprint(k.TermRaised))
		add("votes", k.Votes.String())
		add("won", fmt.Sprint(k.Won))
		add("publishedVersion", fmt.Sprint(k.PublishedVersion))
		add("publishedConfig", k.PublishedConfig.String())
		add("acks", k.Acks.String())
	}
	return variables
}

// Name returns an action's name in the specification.
func (m *Model) Name(a Action) string { return actionNames[m.events.get(a.input).kind] }

// Explain implements [spec.Model].
func (m *Model) Explain(s State, a Action) spec.Step {
	input := m.events.get(a.input)
	step := spec.Step{Node: string(ids[a.node]), Action: m.Name(a)}
	switch input.kind {
	case publish:
		for _, e := range m.eventsOf(s) {
			if e.kind == publish && stateContent(e.publish()) == input.content {
				step.Received = []spec.Message{m.message(s, e)}
			}
		}
	case vote, ack, commit:
		step.Received = []spec.Message{m.message(s, input)}
	case bootstrap:
		step.Detail = fmt.Sprint("starts with ", input.config.set())
	case restart:
		step.Detail = "forgets all but its term and accepted state"
	}
	if a.output == 0 {
		return step
	}
	output := m.events.get(a.output)
	switch output.kind {
	case victory:
		step.Detail = fmt.Sprint("wins term ", output.stamp.Term)
		return step
	case commit:
		step.Detail = fmt.Sprint("commits ", output.stamp)
	}
	step.Sent = []spec.Message{m.message(s, output)}
	return step
}

func (m *Model) message(s State, e *event) spec.Message {
	var message spec.Message
	switch e.kind {
	case vote:
		message = spec.Message{Kind: "Vote", From: string(ids[e.from]), To: string(ids[e.to]), Text: fmt.Sprintf("term %d, has accepted %v", e.stamp.Term, e.base)}
	case publish:
		message = spec.Message{Kind: "Publish", From: string(ids[e.from]), Text: fmt.Sprintf("%v on top of %v, value %d, config %v", e.stamp, e.base, e.value, e.config.set())}
		if e.config != e.committedConfig {
			message.Text += fmt.Sprint(", committed config ", e.committedConfig.set())
		}
	case ack:
		message = spec.Message{Kind: "Ack", From: string(ids[e.from]), Text: e.stamp.String()}
	case commit:
		message = spec.Message{Kind: "Commit", Text: e.stamp.String()}
		for _, p := range m.View(s).Publications {
			if p.Stamp == e.stamp {
				message.From = string(p.From)
			}
		}
	}
	if (e.kind == vote || e.kind == ack) && !e.role {
		message.Text += ", ineligible"
	}
	return message
}
