package consensus_test

import (
	"fmt"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/statemachine/consensus"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// One election and one commit between two of three voters. A real caller
// stores Durable before it passes each result on.
func Example() {
	voters := protocol.NewNodeSet("a", "b", "c")
	a := consensus.New("a", true, consensus.Durable[string]{})
	b := consensus.New("b", true, consensus.Durable[string]{})
	fmt.Println(a.Bootstrap(voters, ""))

	for _, voter := range []*consensus.Kernel[string]{a, b} {
		vote := must(voter.StartJoin(protocol.StartJoin{Candidate: "a", Term: 1}))
		must(a.Vote(vote))
	}
	publish := must(a.Propose(protocol.Stamp{Term: 1, Version: 1}, voters, "hello"))
	fmt.Println("committed:", must(a.Ack(must(a.Accept(publish)))))
	fmt.Println("committed:", must(a.Ack(must(b.Accept(publish)))))

	_, err := b.StartJoin(protocol.StartJoin{Candidate: "c", Term: 1})
	fmt.Println(err)
	// Output:
	// <nil>
	// committed: false
	// committed: true
	// the term is not above the node's
}
