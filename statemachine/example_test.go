package statemachine_test

import (
	"fmt"
	"time"

	"github.com/quorate/quorate/protocol"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/statemachine"
)

// Three nodes in memory find each other, elect a leader, and commit a write on
// one node that a read on another then sees.
func Example() {
	var now time.Duration
	addresses := []cluster.Address{"a", "b", "c"}
	nodes := map[cluster.Address]*statemachine.Node{}
	disks := map[cluster.Address]statemachine.Stored{}
	for _, address := range addresses {
		node, err := statemachine.New(now, statemachine.Config{
			Self:               cluster.Member{ID: protocol.NodeID(address), Address: address, Eligible: true},
			Random:             42, // a real node needs a new rand.Uint64() at every start
			Seeds:              addresses,
			InitialMasterNodes: []string{"a", "b", "c"},
		}, disks[address])
		if err != nil {
			panic(err)
		}
		nodes[address] = node
	}

	// await is the event loop. It runs until some request has its answer. It polls
	// every millisecond; a real one sleeps until an event comes, or until WakeAt.
	await := func() statemachine.Answer {
		for ; ; now += time.Millisecond {
			for _, address := range addresses {
				node := nodes[address]
				effects := node.Effects(now)
				for _, send := range effects.Sends {
					for _, to := range send.To {
						nodes[to].Receive(now, send.Envelope)
					}
				}
				if effects.Write != nil {
					disks[address] = effects.Write.Stored
					node.Written(now, nil)
				}
				if effects.Apply != nil {
					node.Applied(now, nil)
				}
				if len(effects.Answers) > 0 {
					return effects.Answers[0]
				}
			}
		}
	}

	nodes["b"].Submit(now, cluster.Txn{
		If:   []cluster.Condition{cluster.KeyAbsent("greeting")},
		Then: []cluster.Op{cluster.Put("greeting", "hello")},
	}, 0)
	fmt.Println(await().Outcome)

	nodes["c"].Read(now, 0)
	entry, _ := await().State.Data.Get("greeting")
	fmt.Println(entry.Value, "at revision", entry.Revision)
	// Output:
	// committed
	// hello at revision 1
}
