// Command shards does what Elasticsearch uses its cluster state for: the leader
// assigns primaries and replicas to data nodes, promotes a replica when a node
// leaves, rebalances when one joins, and drains those that are to be stopped.
//
//	go run ./examples/shards
//
// It runs real nodes on loopback in one process, gives a tour, and then takes
// commands. Package routing has every decision, nodes.go puts them on a node in
// two lines, and console.go is the commands. docs/shards.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	tour := flag.Bool("tour", true, "give a tour before taking commands")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Stdin, os.Stdout, *tour, 10*time.Second); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, in io.Reader, out io.Writer, tour bool, patience time.Duration) (err error) {
	dir, err := os.MkdirTemp("", "shards")
	if err != nil {
		return err
	}
	c := &console{nodes: &nodes{dir: dir, memberTimeout: patience / 10}, out: out, patience: patience}
	defer func() { err = errors.Join(err, c.nodes.killAll(), os.RemoveAll(dir)) }()
	for _, name := range founders {
		if err := c.nodes.start(ctx, name); err != nil {
			return err
		}
	}
	if tour {
		err = c.tour(ctx)
	} else {
		err = c.do(ctx, "status")
	}
	if err != nil {
		return err
	}
	return c.serve(ctx, in)
}
