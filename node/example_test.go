package node_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/quorate/quorate/node"
	"github.com/quorate/quorate/protocol/cluster"
)

// A node with no seeds forms a cluster alone. For three, give each a Name, the
// others' addresses as Seeds, and the three names as InitialMasterNodes.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "quorate")
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory

	n, err := node.Start(ctx, node.Config{Dir: dir, Listen: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close() //nolint:errcheck // every acknowledged write is already durable

	for _, owner := range []string{"alpha", "beta"} {
		_, err := n.Submit(ctx, cluster.Txn{
			If:   []cluster.Condition{cluster.KeyAbsent("shard/7")},
			Then: []cluster.Op{cluster.Put("shard/7", owner)},
		})
		fmt.Println(owner, "was too late:", errors.Is(err, node.ErrConditionFailed))
	}
	entry, err := n.Get(ctx, "shard/7")
	fmt.Println(entry.Value, entry.Revision, err)
	// Output:
	// alpha was too late: false
	// beta was too late: true
	// alpha 1 <nil>
}
