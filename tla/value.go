package tla

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/quorate/quorate/spec"
)

// value is a TLA+ value as TLC prints it.
type value struct {
	// text is the same for equal values, whatever order TLC printed their parts in.
	text string
	// parts are a record's fields or a function's points, and nil for anything else.
	parts map[string]value
	// items are a set's elements or a tuple's.
	items []value
	isSet bool
}

func texts(items []value) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = item.text
	}
	return all
}

func setOf(items []value) value {
	slices.SortFunc(items, func(a, b value) int { return strings.Compare(a.text, b.text) })
	return value{text: "{" + strings.Join(texts(items), ", ") + "}", items: items, isSet: true}
}

func joinParts(parts map[string]value, open, arrow, separator, end string) value {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(parts)) {
		pairs = append(pairs, key+arrow+parts[key].text)
	}
	return value{text: open + strings.Join(pairs, separator) + end, parts: parts}
}

func recordOf(fields map[string]value) value { return joinParts(fields, "[", " |-> ", ", ", "]") }

func functionOf(points map[string]value) value { return joinParts(points, "(", " :> ", " @@ ", ")") }

// parser reads what TLC prints.
type parser struct {
	rest  string
	depth int
	err   error
}

var atom = regexp.MustCompile(`^(?:-?\d+\.\.-?\d+|-?\w+|"(?:[^"\\]|\\.)*")`)

// take consumes token if it comes next.
func (p *parser) take(token string) (found bool) {
	if p.err == nil {
		p.rest, found = strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), token)
	}
	return found
}

func (p *parser) fail(wanted string) {
	if p.err == nil {
		p.err = fmt.Errorf("cannot read TLC's output: expected %s at %.40q", wanted, p.rest)
	}
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail(token)
	}
}

func (p *parser) atom() string {
	p.take("")
	text := atom.FindString(p.rest)
	if text == "" {
		p.fail("a value")
	}
	p.rest = p.rest[len(text):]
	return text
}

func (p *parser) value() value {
	if p.depth++; p.depth > 64 {
		p.fail("less nesting")
	}
	defer func() { p.depth-- }()
	switch {
	case p.take("{"):
		return setOf(p.items("}"))
	case p.take("<<"):
		items := p.items(">>")
		return value{text: "<<" + strings.Join(texts(items), ", ") + ">>", items: items}
	case p.take("["):
		return recordOf(p.parts(p.atom, "|->", ",", "]"))
	case p.take("("):
		return functionOf(p.parts(func() string { return p.value().text }, ":>", "@@", ")"))
	}
	return value{text: p.atom()}
}

func (p *parser) items(end string) (items []value) {
	if p.take(end) {
		return nil
	}
	for more := true; more; more = p.take(",") {
		items = append(items, p.value())
	}
	p.expect(end)
	return items
}

func (p *parser) parts(key func() string, arrow, separator, end string) map[string]value {
	parts := map[string]value{}
	for more := true; more; more = p.take(separator) {
		name := key()
		p.expect(arrow)
		parts[name] = p.value()
	}
	p.expect(end)
	return parts
}

// parseState reads `/\ x = 1 /\ y = 2` as a record of the variables.
func parseState(text string) (value, error) {
	p := parser{rest: text}
	p.take(`/\`)
	state := recordOf(p.parts(p.atom, "=", `/\`, ""))
	if p.rest != "" {
		p.fail("the end")
	}
	return state, p.err
}

// leaves lists the leaves of nested records. The first key of a function is
// taken for a node, as in node[n1].accepted.term.
func leaves(v value) []spec.Variable { return flatten(v, spec.Variable{}, nil) }

func flatten(v value, at spec.Variable, leaves []spec.Variable) []spec.Variable {
	if v.parts == nil {
		at.Value = v.text
		return append(leaves, at)
	}
	for _, key := range slices.Sorted(maps.Keys(v.parts)) {
		inner := at
		if v.text[0] == '(' && at.Node == "" {
			inner.Node = key
			if at.Name == "node" && v.parts[key].parts != nil {
				inner.Name = ""
			}
		} else {
			inner.Name = strings.TrimPrefix(at.Name+"."+key, ".")
		}
		leaves = flatten(v.parts[key], inner, leaves)
	}
	return leaves
}

// changes tells what differs between two states. Of a set that belongs to no
// node, such as the messages, it gives only the elements that came or went.
func changes(before, after value) []spec.Change {
	var all []spec.Change
	for _, c := range spec.Diff(leaves(before), leaves(after)) {
		was, is := before.parts[c.Name], after.parts[c.Name]
		if !was.isSet || !is.isSet {
			all = append(all, c)
			continue
		}
		list := func(verb string, these, unless value) {
			for _, text := range texts(these.items) {
				if !slices.Contains(texts(unless.items), text) {
					all = append(all, spec.Change{Name: c.Name, To: verb + text})
				}
			}
		}
		list("loses ", was, is)
		list("gains ", is, was)
	}
	slices.SortStableFunc(all, func(a, b spec.Change) int { return strings.Compare(a.Node, b.Node) })
	return all
}
