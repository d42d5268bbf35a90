package zen1_test

import (
	"context"
	"fmt"

	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/spec/zen1"
)

func Example() {
	bounds, _ := zen1.Preset("small", "double-vote")
	model, _ := zen1.New(bounds)
	result := spec.Search(context.Background(), model, spec.Options{})
	for _, step := range result.Counterexample[1:] {
		fmt.Println(step.Node, step.Detail)
	}
	fmt.Println(result.Violation)
	// Output:
	// n3 hears only [n1] and votes for n1
	// n3 gives up on n1, hears only [n2] and votes for n2
	// n2 hears only [n3] and picks itself
	// n2 wins with the votes of [n2 n3], and publishes v1
	// n1 hears only [n3] and picks itself
	// n1 wins with the votes of [n1 n3], and publishes v1
	// n3 queues and acks v1 of n1
	// n3 queues and acks v1 of n2
	// n2 commits v1 of n2
	// n1 commits v1 of n1
	// NoSplitBrain is violated: n1 and n2 have committed different states as version 1
}
