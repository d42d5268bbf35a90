package scenario

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/protocol/message"
	"github.com/quorate/quorate/statemachine"
)

const (
	maxNodes    = 2000
	maxDuration = 24 * time.Hour
)

// parser takes the words of a line from the front. It keeps the first error,
// and has no words left after one.
type parser struct {
	words []string
	err   error
	// What earlier lines have defined: nodes, requests' labels, backups, claims and settings.
	known, labels, saved, claimed map[string]bool
	settings                      statemachine.Settings
}

func (p *parser) failf(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.words = nil
}

func (p *parser) word(what string) string {
	if len(p.words) == 0 {
		p.failf("%s is missing", what)
		return ""
	}
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

// accept takes the next word if it is this one.
func (p *parser) accept(word string) bool {
	found := len(p.words) > 0 && strings.EqualFold(p.words[0], word)
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *parser) duration(word string) time.Duration {
	d, err := time.ParseDuration(strings.ToLower(word))
	if err != nil || d < 0 || d > maxDuration {
		p.failf("%q is not a time such as 250ms, 5s or 10m, of at most 24h", word)
	}
	return d
}

func (p *parser) number(word string, most int64) int64 {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil || n < 0 || n > most {
		p.failf("%q is not a whole number from 0 to %d", word, most)
		return 0
	}
	return n
}

func (p *parser) fraction(word string, most float64) float64 {
	f, err := strconv.ParseFloat(word, 64)
	if inRange := f >= 0 && f <= most; err != nil || !inRange {
		p.failf("%q is not a number from 0 to %v", word, most)
	}
	return f
}

func (p *parser) boolean(word string) bool {
	b, err := strconv.ParseBool(strings.ToLower(word))
	if err != nil {
		p.failf("%q is neither true nor false", word)
	}
	return b
}

// pairs takes the words that have the form key=value.
func (p *parser) pairs() (ops []cluster.Op) {
	for len(p.words) > 0 && strings.Contains(p.words[0], "=") {
		key, value, _ := strings.Cut(p.word(""), "=")
		ops = append(ops, cluster.Put(key, value))
	}
	return ops
}

func (p *parser) somePairs() []cluster.Op {
	ops := p.pairs()
	if len(ops) == 0 {
		p.failf("a name=value, with no spaces, is missing")
	}
	return ops
}

var (
	nodeName  = regexp.MustCompile(`^n[1-9][0-9]{0,3}$`)
	nodeRange = regexp.MustCompile(`^n([1-9][0-9]{0,3})\.\.n([1-9][0-9]{0,3})$`)
)

// selection is some nodes, which may depend on the moment.
type selection func(*stage) []*proptest.Node

// names takes nodes' names and ranges of them, and returns nil if there are none.
func (p *parser) names() (names []string) {
	for len(p.words) > 0 {
		word := strings.ToLower(p.words[0])
		if ends := nodeRange.FindStringSubmatch(word); ends != nil {
			first, last := p.number(ends[1], maxNodes), p.number(ends[2], maxNodes)
			if first > last {
				p.failf("the range %s runs backwards", word)
			}
			for i := first; i <= last; i++ {
				names = append(names, fmt.Sprint("n", i))
			}
		} else if nodeName.MatchString(word) {
			names = append(names, word)
		} else {
			break
		}
		if len(names) > maxNodes {
			p.failf("a line may name at most %d nodes", maxNodes)
		}
		if p.err != nil {
			return nil
		}
		p.words = p.words[1:]
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			p.failf("%s is named twice", name)
		}
	}
	return names
}

func (p *parser) someNames() []string {
	names := p.names()
	if names == nil {
		p.failf("%q is not a node such as n1, or a range such as n1..n3", p.word("a node"))
	}
	return names
}

// newNodes takes nodes that need not have been named before.
func (p *parser) newNodes() selection {
	names := p.someNames()
	for _, name := range names {
		p.known[name] = true
	}
	return p.selectNames(names)
}

// nodes takes known nodes, * for all of them, or "leader".
func (p *parser) nodes() selection {
	switch {
	case len(p.known) == 0:
		p.failf("no earlier line starts a node; begin with a line such as: cluster n1..n3")
	case p.accept("*"):
		return (*stage).Nodes
	case p.accept("leader"):
		return func(s *stage) []*proptest.Node {
			if leader := s.Leader(); leader != nil {
				return []*proptest.Node{leader}
			}
			s.fail("there is no leader")
			return nil
		}
	}
	return p.selectNames(p.someNames())
}

func (p *parser) selectNames(names []string) selection {
	for _, name := range names {
		if !p.known[name] {
			p.failf("no earlier line starts or configures %s", name)
		}
	}
	return func(s *stage) []*proptest.Node {
		nodes := make([]*proptest.Node, len(names))
		for i, name := range names {
			nodes[i] = s.Node(name)
		}
		return nodes
	}
}

// node takes exactly one known node. With no leader to name, it gives the first node.
func (p *parser) node() func(*stage) *proptest.Node {
	word := strings.ToLower(p.word("a node"))
	if word != "leader" && !nodeName.MatchString(word) {
		p.failf("%q is not one node, such as n1 or leader", word)
	}
	rest := p.words
	p.words = []string{word}
	nodes := p.nodes()
	if p.words = nil; p.err == nil {
		p.words = rest
	}
	return func(s *stage) *proptest.Node { return slices.Concat(nodes(s), s.Nodes())[0] }
}

// route takes "NODES > NODES", or "NODES <> NODES" for both directions, and
// returns the action that changes each of those links.
func (p *parser) route(change func(*proptest.Link)) action {
	from := p.nodes()
	both := choose(p, "direction", map[string]bool{">": false, "<>": true})
	to := p.nodes()
	return func(s *stage) {
		if strings.HasPrefix(strings.ToLower(s.line.text), "heal") {
			s.NoteRepair("%s", s.line.text)
		} else {
			s.Note("%s", s.line.text)
		}
		for _, a := range from(s) {
			for _, b := range to(s) {
				if change(a.LinkTo(b)); both {
					change(b.LinkTo(a))
				}
			}
		}
	}
}

var messageKinds = func() map[string]message.Kind {
	kinds := map[string]message.Kind{}
	for kind := message.Kind(1); kind.New() != nil; kind++ {
		kinds[strings.ToLower(kind.String())] = kind
	}
	return kinds
}()

// kinds takes kinds of message, up to the first node. None means all.
func (p *parser) kinds() (set proptest.Kinds) {
	for len(p.words) > 0 {
		word := strings.ToLower(p.words[0])
		if word == "*" || word == "leader" || nodeName.MatchString(word) || nodeRange.MatchString(word) {
			break
		}
		set |= proptest.KindsOf(choose(p, "kind of message", messageKinds))
	}
	if set == 0 {
		return proptest.AllKinds
	}
	return set
}
