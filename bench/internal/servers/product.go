// Package servers runs clusters of Quorate, etcd and OpenSearch as processes on
// loopback, with default settings and syncs on. All are launched, watched and
// struck by the same code. Start with [Product] and [New].
package servers

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/quorate/quorate/bench/internal/load"
)

// Product is a server, with its own best client.
type Product struct {
	Name string
	// Keys is how many it is given to hold.
	Keys int
	// WarmUp is how much load a new cluster needs before it runs at full speed.
	WarmUp time.Duration

	scheme  string
	command func(c *Cluster, n *Node) (*exec.Cmd, error)
	dial    func(urls []string) (Client, error)
	// makeWay, if not nil, must succeed for a node before the next is launched.
	makeWay func(context.Context, *Node) error
}

// Client is a connection to some nodes of a cluster.
type Client interface {
	load.Store
	// View asks the first of them.
	View(ctx context.Context) (View, error)
	Close()
}

// View is what one node knows of the leadership.
type View struct {
	Leads bool
	// Whole is whether there is a leader, and a voter to spare.
	Whole bool
	Term  uint64
}

// build compiles a main package into dir. The working directory must be in this module.
func build(ctx context.Context, dir, name, module, pkg string) (binary string, err error) {
	binary = filepath.Join(dir, name)
	if out, err := exec.CommandContext(ctx, "go", "-C", module, "build", "-o", binary, pkg).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", name, err, out)
	}
	return binary, nil
}
