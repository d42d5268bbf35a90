package scenario

import (
	"slices"

	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/protocol/cluster"
)

// claimant names a node's latest claim on a lock or in a service.
type claimant struct {
	node *node
	name string
}

func claiming(claim func(n *node, name string) *proptest.Claim) func(*parser) action {
	return func(p *parser) action {
		nodes, name := p.nodes(), p.word("a name")
		p.claimed[name] = true
		return func(s *stage) { forEach(nodes, func(n *node) { s.claims[claimant{n, name}] = claim(n, name) })(s) }
	}
}

// claim takes a node and the name of its claim. If it has made none, the run fails and the claim is nil.
func (p *parser) claim() func(*stage) (*node, *proptest.Claim) {
	owner, name := p.node(), p.word("a lock or a service")
	if !p.claimed[name] {
		p.failf("no earlier line locks or registers %q", name)
	}
	return func(s *stage) (*node, *proptest.Claim) {
		n := owner(s)
		c := s.claims[claimant{n, name}]
		if c == nil {
			s.fail("%s has not claimed %q", n, name)
		}
		return n, c
	}
}

func (p *parser) release() action {
	claim := p.claim()
	return func(s *stage) {
		if _, c := claim(s); c != nil {
			c.Release()
		}
	}
}

// puts takes the pairs of a transaction.
func (p *parser) puts() []cluster.Op {
	ops := p.somePairs()
	if err := cluster.Do(ops...).Validate(); err != nil {
		p.failf("%v", err)
	}
	return ops
}

func (p *parser) ephemeral() sender {
	through, puts := p.node(), p.puts()
	return func(s *stage) *proptest.Request {
		n, ops := through(s), slices.Clone(puts)
		for i, op := range ops {
			ops[i] = cluster.PutEphemeral(op.Key, op.Value, n.Status().Self.Instance)
		}
		return n.Submit(cluster.Do(ops...), 0)
	}
}

func (p *parser) fenced() sender {
	claim, puts := p.claim(), p.puts()
	return func(s *stage) *proptest.Request {
		n, c := claim(s)
		if c == nil {
			return n.Submit(cluster.Txn{}, 0) // the run has failed
		}
		return c.Write(n, puts...)
	}
}

func (p *parser) holds() condition {
	claim := p.claim()
	return func(s *stage) (bool, func() string) {
		n, c := claim(s)
		if c == nil {
			return false, saying("%s has no claim", n)
		}
		return c.Held(), saying("%s has token %d, and its claim's error is %v", n, c.Token, c.Err)
	}
}

// claimants is a [listing] of the nodes that own the claims on a lock or in a service.
func claimants(of func(*cluster.State, string) []cluster.Entry) func(*parser) condition {
	return func(p *parser) condition {
		name := p.word("a name")
		return listing(func(state *cluster.State) (names []string) {
			for _, e := range of(state, name) {
				m, _ := state.Members.Instance(e.Owner)
				names = append(names, m.Name)
			}
			return names
		})(p)
	}
}
