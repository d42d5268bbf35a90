package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/quorate/quorate/linearizability"
	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/spec/zen1"
	"github.com/quorate/quorate/tla"
)

func zen1Flags(flags *pflag.FlagSet) {
	flags.String("case", zen1.Cases[0], "zen1: the situation to search: "+strings.Join(zen1.Cases, ", "))
	flags.Int("nodes", 0, "number of nodes")
	flags.Int("versions", 0, "highest version")
	flags.Int("minimum-master-nodes", 0, "zen1: that setting (default: a majority of --nodes, or one fewer for low-quorum)")
	flags.Int("retries", 0, "zen1: election rounds that nodes may begin beyond their first, in total")
}

// loadZen1 has no use for symmetry, since ids rank Zen1's candidates.
func loadZen1(preset string, flags *pflag.FlagSet, _ bool) (problem, error) {
	situation := flags.Lookup("case").Value.String()
	b, err := zen1.Preset(preset, situation)
	if err != nil {
		return problem{}, err
	}
	// The minimum keeps its distance from a majority.
	b.Minimum -= b.Nodes / 2
	override(flags, "nodes", &b.Nodes, flags.GetInt)
	b.Minimum += b.Nodes / 2
	override(flags, "minimum-master-nodes", &b.Minimum, flags.GetInt)
	override(flags, "retries", &b.Retries, flags.GetInt)
	override(flags, "versions", &b.Versions, flags.GetInt)
	model, err := zen1.New(b)
	if err != nil {
		return problem{}, fmt.Errorf("impossible bounds: %w", err)
	}
	return problem{
		title:   "zen1: " + b.String(),
		search:  func(ctx context.Context, options spec.Options) spec.Result { return spec.Search(ctx, model, options) },
		job:     tla.Job{Module: "Zen1", Config: b.Config()},
		clients: linearizability.OfZen1,
	}, nil
}
