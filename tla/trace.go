package tla

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/statemachine/trace"
)

// Trace is the records of one cluster. Each node's must be in order and begin
// when it was new. The order between nodes does not matter.
type Trace struct {
	// Name tells this trace from others in a [Rejection].
	Name string

	nodes []protocol.NodeID
	lines map[protocol.NodeID][]*line
	count int
}

// line is a record, and where it came from.
type line struct {
	trace.Record
	file   string
	number int
}

// maxLine is far above a record of a thousand voters.
const maxLine = 1 << 20

// ReadFiles reads the trace of one cluster.
func ReadFiles(paths ...string) (*Trace, error) {
	t := &Trace{}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(t.Read(path, file), file.Close()); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Read adds the records of one file. It skips a line that was cut short if
// that is the last, or a Restart follows: a crash tore it, before the node had
// acted on it.
func (t *Trace) Read(name string, from io.Reader) error {
	var torn error
	lines, number, before := bufio.NewScanner(from), 0, t.count
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		number++
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		record, err := trace.Parse(text)
		if err == nil {
			err = fitsTLC(record)
		}
		switch {
		case err != nil && text[0] == '{' && errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(struct{})), io.ErrUnexpectedEOF):
			torn = fmt.Errorf("%s:%d: the line is cut short, and no Restart follows", name, number)
			continue
		case err != nil && bytes.IndexByte(text, 0) >= 0:
			return fmt.Errorf("%s:%d: the line has NUL bytes; a trace is UTF-8 text, not UTF-16 or binary", name, number)
		case err != nil:
			return fmt.Errorf("%s:%d: not a trace record: %w", name, number, err)
		case torn != nil && record.Step != trace.Restart:
			return torn
		}
		torn = nil
		t.add(&line{record, name, number})
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s:%d: not a trace record: the line is longer than 1 MiB", name, number+1)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case t.count == before:
		return fmt.Errorf("%s holds no trace records", name)
	}
	return nil
}

// Add adds records that were never in a file. They are numbered from 1.
func (t *Trace) Add(records ...trace.Record) error {
	for _, record := range records {
		if err := errors.Join(record.Validate(), fitsTLC(record)); err != nil {
			return fmt.Errorf("record %d: %w", t.count+1, err)
		}
		t.add(&line{record, "record", t.count + 1})
	}
	return nil
}

func (t *Trace) add(l *line) {
	if t.lines == nil {
		t.lines = map[protocol.NodeID][]*line{}
	}
	if t.lines[l.Node] == nil {
		t.nodes = append(t.nodes, l.Node)
	}
	t.lines[l.Node] = append(t.lines[l.Node], l)
	t.count++
}

func fitsTLC(r trace.Record) error {
	var all uint64
	add := func(s protocol.Stamp) { all |= uint64(s.Term) | uint64(s.Version) }
	if r.Vote != nil {
		add(r.Vote.Accepted)
		add(protocol.Stamp{Term: r.Vote.Term})
	}
	if r.Publish != nil {
		add(r.Publish.Stamp)
	}
	if r.Ack != nil {
		add(r.Ack.Stamp)
	}
	if r.Commit != nil {
		add(*r.Commit)
	}
	if r.After != nil {
		add(r.After.Accepted.Stamp)
		add(protocol.Stamp{Term: r.After.Term, Version: r.After.PublishedVersion})
	}
	if all > math.MaxInt32 {
		return fmt.Errorf("a term or version is above %d, TLC's largest number", math.MaxInt32)
	}
	return nil
}

// Rejection names the step at which a trace stops being a behaviour of the specification.
type Rejection struct {
	// Trace is the [Trace.Name] of the one that was rejected.
	Trace string `json:"trace,omitempty"`
	// File is "record" for a step given to [Trace.Add].
	File string `json:"file"`
	// Line counts from 1.
	Line int `json:"line"`
	// Node and Step are those of the record.
	Node protocol.NodeID `json:"node"`
	Step string          `json:"step"`
	// Reason says what was wrong with it.
	Reason string `json:"reason"`
}

// Error gives the file, line, step and reason.
func (r *Rejection) Error() string {
	text := fmt.Sprintf("%s:%d: %s on node %q: %s", r.File, r.Line, r.Step, r.Node, r.Reason)
	if r.Trace != "" {
		return r.Trace + ": " + text
	}
	return text
}

func (l *line) reject(format string, args ...any) *Rejection {
	return &Rejection{File: l.file, Line: l.number, Node: l.Node, Step: l.Step, Reason: fmt.Sprintf(format, args...)}
}

// message is a kernel's input or output in a form that can be compared. The
// zero value is none.
type message struct {
	vote    trace.Ballot
	ack     trace.Receipt
	publish string
	commit  protocol.Stamp
	kind    string
}

func (l *line) message(kind string) (m message) {
	switch {
	case kind == "Vote" && l.Vote != nil:
		m = message{kind: kind, vote: *l.Vote}
	case kind == "Ack" && l.Ack != nil:
		m = message{kind: kind, ack: *l.Ack}
	case kind == "Publish" && l.Publish != nil:
		p := l.Publish
		m = message{kind: kind, publish: fmt.Sprintf("%v, config %q, committed config %q, value %q", p.Stamp, p.Config.IDs(), p.CommittedConfig.IDs(), p.Value)}
	case kind == "Commit" && l.Commit != nil:
		m = message{kind: kind, commit: *l.Commit}
	}
	return m
}

var (
	inputs  = map[string]string{trace.Vote: "Vote", trace.Accept: "Publish", trace.Ack: "Ack", trace.Commit: "Commit"}
	outputs = map[string]string{trace.StartJoin: "Vote", trace.Propose: "Publish", trace.Accept: "Ack", trace.Ack: "Commit"}
)

func (l *line) input() message { return l.message(inputs[l.Step]) }

func (l *line) output() message {
	if l.Step != trace.Send {
		return l.message(outputs[l.Step])
	}
	return cmp.Or(l.message("Vote"), l.message("Publish"), l.message("Ack"), l.message("Commit"))
}

func (m message) String() string {
	switch m.kind {
	case "Vote":
		return fmt.Sprintf("the vote of %q for %q in term %d (accepted %v, eligible %t)", m.vote.From, m.vote.To, m.vote.Term, m.vote.Accepted, m.vote.Eligible)
	case "Ack":
		return fmt.Sprintf("the ack of %q for %v (eligible %t)", m.ack.From, m.ack.Stamp, m.ack.Eligible)
	case "Publish":
		return "the publication of " + m.publish
	}
	return fmt.Sprint("the commit of ", m.commit)
}
