package tla

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/statemachine/trace"
)

// segmentSteps trades the size of TLC's states against the cost of handing over.
const segmentSteps = 64

// segment is a run of steps that TLC can check by itself.
type segment struct {
	of         *validated
	steps      []*step
	first      bool
	start, end cut
}

// cut is the state between two segments.
type cut struct {
	kernels []*trace.Kernel
	// pending are the steps whose messages are still to be received.
	pending []*step
}

// validated is a trace on its way through TLC.
type validated struct {
	*behaviour
	trace *Trace
	// ids numbers the nodes that have records, then the others that they name.
	// So no text of a trace is ever part of a module.
	ids    table[protocol.NodeID]
	values table[string]
}

// table numbers things from 1, as a TLA+ sequence does.
type table[T comparable] struct {
	numbers map[T]int
	items   []T
}

func (t *table[T]) number(item T) int {
	if t.numbers[item] == 0 {
		if t.numbers == nil {
			t.numbers = map[T]int{}
		}
		t.items = append(t.items, item)
		t.numbers[item] = len(t.items)
	}
	return t.numbers[item]
}

func (v *validated) segments() (segments []segment) {
	v.values.number("")
	var at cut
	for _, id := range v.trace.nodes {
		v.ids.number(id)
		at.kernels = append(at.kernels, newKernel)
	}
	receipts := map[*step]int{}
	for _, s := range v.steps {
		if s.in.kind != "" {
			receipts[v.makers[s.in]]++
		}
	}
	for steps := range slices.Chunk(v.steps, segmentSteps) {
		end := cut{slices.Clone(at.kernels), slices.Concat(at.pending, steps)}
		for _, s := range steps {
			if end.kernels[v.ids.number(s.Node)-1] = s.After; s.in.kind != "" {
				receipts[v.makers[s.in]]--
			}
		}
		end.pending = slices.Clone(slices.DeleteFunc(end.pending, func(s *step) bool { return receipts[s] == 0 }))
		segments, at = append(segments, segment{v, steps, len(segments) == 0, at, end}), end
	}
	return segments
}

// module writes TraceData.tla. Equal things are written once.
type module struct {
	sets, states, kernels, messages table[string]
	*validated
}

func traceData(segments []segment) string {
	var m module
	var all []string
	for _, s := range segments {
		m.validated = s.of
		var steps []string
		for _, step := range s.steps {
			in := 0
			if step.in.kind != "" {
				in = m.message(step.in.kind, cmp.Or(m.makers[step.in], step))
			}
			steps = append(steps, named(step.Step, m.ids.number(step.Node), in, m.message(step.out.kind, step), m.kernel(step.After)))
		}
		all = append(all, fmt.Sprintf("[first|->%s,%s,\nsteps|-><<%s>>,\n%s]",
			strings.ToUpper(strconv.FormatBool(s.first)), m.cut("start", s.start), strings.Join(steps, ","), m.cut("end", s.end)))
	}
	var text strings.Builder
	text.WriteString("---- MODULE TraceData ----\n")
	for name, items := range map[string][]string{
		"Sets": m.sets.items, "States": m.states.items, "Kernels": m.kernels.items, "Messages": m.messages.items, "Segments": all,
	} {
		fmt.Fprintf(&text, "%s == <<\n%s>>\n", name, strings.Join(items, ",\n"))
	}
	return text.String() + "====\n"
}

func list(numbers []int) string {
	var text []byte
	for _, n := range numbers {
		text = append(strconv.AppendInt(text, int64(n), 10), ',')
	}
	return strings.TrimSuffix(string(text), ",")
}

func tuple(numbers ...int) string { return "<<" + list(numbers) + ">>" }

// named is for the names of actions and messages, which [trace.Record.Validate] has checked.
func named(name string, numbers ...int) string { return `<<"` + name + `",` + list(numbers) + ">>" }

func digit(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (m *module) cut(prefix string, c cut) string {
	var kernels, messages []int
	for _, k := range c.kernels {
		kernels = append(kernels, m.kernel(k))
	}
	for _, s := range c.pending {
		messages = append(messages, m.message(s.out.kind, s))
	}
	return fmt.Sprintf("%sNodes|->%s,%sMessages|->{%s}", prefix, tuple(kernels...), prefix, list(messages))
}

func (m *module) set(nodes protocol.NodeSet) int {
	var numbers []int
	for id := range nodes.All() {
		numbers = append(numbers, m.ids.number(id))
	}
	return m.sets.number("{" + list(numbers) + "}")
}

func (m *module) state(s trace.State) int {
	return m.states.number(tuple(int(s.Term), int(s.Version), m.set(s.Config), m.set(s.CommittedConfig), m.values.number(s.Value)-1))
}

func (m *module) kernel(k *trace.Kernel) int {
	return m.kernels.number(tuple(digit(k.Eligible), int(k.Term), m.state(k.Accepted), digit(k.TermRaised), m.set(k.Votes),
		digit(k.Won), int(k.PublishedVersion), m.set(k.PublishedConfig), m.set(k.Acks)))
}

// message numbers the message of this kind in s, and returns 0 for no kind.
func (m *module) message(kind string, s *step) int {
	var fields []int
	switch kind {
	case "Vote":
		v := s.Vote
		fields = []int{m.ids.number(v.From), m.ids.number(v.To), int(v.Term), int(v.Accepted.Term), int(v.Accepted.Version), digit(v.Eligible)}
	case "Publish":
		fields = []int{m.ids.number(s.Node), int(s.before.Accepted.Term), int(s.before.Accepted.Version), m.state(*s.Publish)}
	case "Ack":
		fields = []int{m.ids.number(s.Ack.From), int(s.Ack.Term), int(s.Ack.Version), digit(s.Ack.Eligible)}
	case "Commit":
		fields = []int{int(s.Commit.Term), int(s.Commit.Version)}
	default:
		return 0
	}
	return m.messages.number(named(kind, fields...))
}
