// Command wide times each operation through each of Quorate's interfaces, varying
// one thing at a time, and then simulates large clusters. It is `make bench-wide`.
// It looks for what grows faster than its job, so it has no peers and no targets.
//
// operations.go says what is timed; core.go, embedded.go and server.go say through what.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/quorate/quorate/bench/internal/program"
	"github.com/quorate/quorate/bench/internal/table"
)

// layer is an interface to Quorate.
type layer struct {
	part, title string
	// open forms a cluster of three, which lasts until stop. It returns the operations in the order that they must run.
	open func(context.Context, *workload) (operations []operation, stop func() error, err error)
}

var layers = []layer{
	{"core", "The pure core: three nodes on one goroutine", openCore},
	{"node", "The `node` API: three nodes in one process", openEmbedded},
	{"http", "HTTP: three processes", openHTTP},
	{"cli", "The command line: a process for each request", openCommandLine},
}

const partScale = "scale"

func main() {
	var parts, names []string
	for _, l := range layers {
		parts = append(parts, l.part)
	}
	for _, v := range variants {
		names = append(names, v.name)
	}
	chosen := pflag.StringSlice("cases", names, "the `cases` to run")
	each := pflag.Duration("time", 300*time.Millisecond, "how long each kind of request is repeated")
	members := pflag.IntSlice("members", []int{10, 100, 1000}, "the `sizes` of simulated clusters with three voters")
	allEligible := pflag.IntSlice("all-eligible", []int{10, 100}, "the `sizes` of simulated clusters in which all may vote")
	program.Main(append(parts, partScale), func(ctx context.Context, r *program.Run) error {
		cases := slices.DeleteFunc(slices.Clone(variants), func(v variant) bool { return !slices.Contains(*chosen, v.name) })
		if len(cases) != len(*chosen) {
			return fmt.Errorf("choose --cases from %v", names)
		}
		if slices.ContainsFunc(slices.Concat(*members, *allEligible), func(size int) bool { return size < 3 }) {
			return errors.New("a simulated cluster needs 3 members, to outlast a leader")
		}
		fmt.Printf("A request's time is the median over %v, from one client. Every other time is from one run.\n", *each)
		for _, l := range layers {
			if r.Wants(l.part) {
				l.print(ctx, r, cases, *each)
			}
		}
		if r.Wants(partScale) {
			printScale(ctx, r, *members, *allEligible, *each)
		}
		return nil
	})
}

func (l layer) print(ctx context.Context, r *program.Run, cases []variant, each time.Duration) {
	var header []string
	var rows [][]string
	for _, v := range cases {
		if v.tls && l.part == "core" {
			continue
		}
		r.Step(ctx, l.part+": "+v.title, func() error {
			names, cells, err := l.measure(ctx, r, v, each)
			if len(names) > 0 {
				header, rows = append([]string{"Case"}, names...), append(rows, append([]string{v.title}, cells...))
			}
			return err
		})
	}
	table.Write(os.Stdout, l.title, header, rows)
}

// measure runs every operation on a new cluster. After a failure it gives no more
// figures, since what the cluster holds is then unknown.
func (l layer) measure(ctx context.Context, r *program.Run, v variant, each time.Duration) (names, cells []string, err error) {
	debug.FreeOSMemory()
	dir, err := os.MkdirTemp(r.Dir, l.part)
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	operations, stop, err := l.open(ctx, newWorkload(v, each, dir, r.Binary))
	if err != nil {
		return nil, nil, err
	}
	for _, op := range operations {
		cell := ""
		if err == nil {
			runtime.GC()
			var figure float64
			if figure, err = op.take(ctx); err == nil {
				cell = op.unit.Format(figure)
			} else {
				cell, err = "FAILED", fmt.Errorf("%s: %w", op.name, err)
			}
		}
		names, cells = append(names, op.name), append(cells, cell)
	}
	return names, cells, errors.Join(err, stop())
}
