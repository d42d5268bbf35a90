// Package scenario reads simulator scripts from text, one command to a line:
//
//	cluster n1..n3
//	isolate n1
//	lost: write n1 x=1
//	expect leader n2 n3
//	heal
//	expect settled
//	expect absent * x
//
// Start with [Parse]. docs/testing.md lists the commands.
package scenario

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/statemachine"
)

// MaxBytes bounds a scenario's text.
const MaxBytes = 1 << 20

// action is a parsed line.
type action func(*stage)

// line is a command with its file and number, and its words.
type line struct {
	place, text string
	act         action
}

// stage is one run of a scenario.
type stage struct {
	*proptest.Cluster
	line     line
	requests map[string]*proptest.Request
	backups  map[*proptest.Node]proptest.Image
	claims   map[claimant]*proptest.Claim
	// tallies and terms count from the last mark.
	tallies map[tally]int
	terms   map[*proptest.Node]protocol.Term
}

// tally names a kind of report about a node, or of message from one.
type tally struct{ what, node string }

func (s *stage) fail(format string, args ...any) {
	s.Fail(proptest.CheckExpectation, "%s: %s: %s", s.line.place, s.line.text, fmt.Sprintf(format, args...))
}

func (s *stage) count(n *proptest.Node, fx *statemachine.Effects) {
	for _, r := range fx.Reports {
		subject := r.Subject.Name
		if subject == "" {
			subject = n.Name()
		}
		s.tallies[tally{r.Kind.String(), subject}]++
	}
	for _, send := range fx.Sends {
		s.tallies[tally{send.Envelope.Body.Kind().String(), n.Name()}]++
	}
}

// Parse reads a scenario. An error names the file, the line and the cause.
func Parse(name string, r io.Reader) (proptest.Script, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), MaxBytes+1))
	if err == nil && len(text) > MaxBytes {
		err = errors.New("a scenario may have at most 1 MiB")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	p := &parser{known: map[string]bool{}, labels: map[string]bool{}, saved: map[string]bool{}, claimed: map[string]bool{}}
	var lines []line
	for i, raw := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		p.words = strings.Fields(raw)
		if at := slices.IndexFunc(p.words, func(w string) bool { return w[0] == '#' }); at >= 0 {
			p.words = p.words[:at]
		}
		if len(p.words) == 0 {
			continue
		}
		l := line{place: fmt.Sprintf("%s:%d", name, i+1), text: strings.Join(p.words, " ")}
		if l.act = p.line(); p.err != nil {
			return nil, fmt.Errorf("%s: %w", l.place, p.err)
		}
		lines = append(lines, l)
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s has no commands", name)
	}
	return func(c *proptest.Cluster) {
		s := &stage{
			Cluster: c, requests: map[string]*proptest.Request{}, backups: map[*proptest.Node]proptest.Image{},
			tallies: map[tally]int{}, terms: map[*proptest.Node]protocol.Term{}, claims: map[claimant]*proptest.Claim{},
		}
		c.Observe(s.count)
		c.HasOwnChecks = slices.ContainsFunc(lines, func(l line) bool { return strings.HasPrefix(strings.ToLower(l.text), "expect ") })
		for i := 0; i < len(lines) && !c.Failed(); i++ {
			s.line = lines[i]
			s.line.act(s)
		}
	}, nil
}

func (p *parser) line() (act action) {
	if label, labelled := strings.CutSuffix(strings.ToLower(p.words[0]), ":"); labelled {
		p.words, p.labels[label] = p.words[1:], true
		send := choose(p, "request", requests)(p)
		act = func(s *stage) { s.requests[label] = send(s) }
	} else {
		act = choose(p, "command", commands)(p)
	}
	if len(p.words) > 0 {
		p.failf("%q is one word too many", p.words[0])
	}
	return act
}

// choose takes a word that must be in table. If it is not, it returns any
// entry, so that the caller need not check.
func choose[T any](p *parser, what string, table map[string]T) T {
	word := p.word("a " + what)
	entry, found := table[strings.ToLower(word)]
	if found {
		return entry
	}
	names := slices.Sorted(maps.Keys(table))
	p.failf("unknown %s %q: use one of %s", what, word, strings.Join(names, ", "))
	return table[names[0]]
}
