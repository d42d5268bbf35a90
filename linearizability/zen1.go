package linearizability

import (
	"fmt"

	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/spec/zen1"
)

// OfZen1 returns what clients would have seen of a run of the Zen1 model.
//
// Each publication carries one request: to create the first of index-1,
// index-2 and so on that the master's own state lacks. The client is answered
// when the master commits. There are no reads, which Zen1 may serve stale anyway.
func OfZen1(path spec.Path) *History {
	history, open := new(History), map[string]Write{}
	for _, step := range path {
		if version := zen1.Publishes(step); version > 0 {
			index := fmt.Sprint("index-", version)
			open[step.Node] = history.Submit(cluster.Txn{
				If:   []cluster.Condition{cluster.KeyAbsent(index)},
				Then: []cluster.Op{cluster.Put(index, "made on "+step.Node)},
			})
		} else if step.Action == zen1.Commit {
			open[step.Node].Committed(0)
		}
	}
	return history
}
