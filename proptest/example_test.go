package proptest_test

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

// takeTicket is the logic under test: it hands out the next number. It is right
// only if it makes its write conditional on what it read.
func takeTicket(n *proptest.Node, conditional bool, got func(int)) {
	n.Get("ticket", 0).Then(func(read *proptest.Request) {
		if read.Outcome != statemachine.Committed {
			return
		}
		last, _ := read.State.Data.Get("ticket")
		number, _ := strconv.Atoi(last.Value)
		txn := cluster.Do(cluster.Put("ticket", strconv.Itoa(number+1)))
		if conditional {
			txn.If = []cluster.Condition{cluster.KeyAt("ticket", last.Revision)}
		}
		n.Submit(txn, 0).Then(func(write *proptest.Request) {
			if write.Outcome == statemachine.Committed {
				got(number + 1)
			}
		})
	})
}

// This tests an application's own logic against leader crashes, on 20 seeds.
func Example() {
	for _, conditional := range []bool{true, false} {
		script := func(c *proptest.Cluster) {
			c.Start("n1", "n2", "n3")
			taken := map[int]bool{}
			for range 20 {
				for _, n := range c.Nodes() {
					takeTicket(n, conditional, func(number int) {
						if taken[number] {
							c.Fail(proptest.CheckExpectation, "two clients got one ticket")
						}
						taken[number] = true
					})
				}
				c.Wait(c.UpTo(200 * time.Millisecond))
				if leader := c.Leader(); leader != nil && c.Chance(0.2) {
					leader.Crash()
					c.After(time.Second, leader.Start)
				}
			}
			c.Wait(time.Second)
			c.Settle(time.Second)
		}
		if summary := (proptest.Batch{Script: script, Runs: 20}).Run(context.Background()); summary.OK {
			fmt.Println("conditional", conditional, "holds in", summary.Runs, "runs")
		} else {
			fmt.Println("conditional", conditional, "fails:", summary.Failure.Detail)
		}
	}
	// Output:
	// conditional true holds in 20 runs
	// conditional false fails: two clients got one ticket
}
