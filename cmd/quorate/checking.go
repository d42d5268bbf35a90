package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate/quorate/linearizability"
	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/tla"
)

func checkingCommands() []*cobra.Command {
	return []*cobra.Command{checkCommand(), modelCommand(), tlcCommand(), simCommand()}
}

// checkable is a protocol that both checkers can search.
type checkable struct {
	// flags declares the protocol's own flags. They are refused with any other protocol.
	flags func(*pflag.FlagSet)
	load  func(preset string, flags *pflag.FlagSet, symmetry bool) (problem, error)
}

// problem is one protocol within one set of bounds.
type problem struct {
	title  string
	search func(context.Context, spec.Options) spec.Result
	job    tla.Job
	// clients, if set, gives what clients saw of a counterexample.
	clients func(spec.Path) *linearizability.History
}

func protocols() map[string]checkable {
	return map[string]checkable{
		"zen1": {zen1Flags, loadZen1},
		"zen2": {zen2Flags, loadZen2},
	}
}

// searchFlags are the flags that the model and tlc commands share.
type searchFlags struct {
	protocol, preset  string
	reportDir         string
	noReduction, json bool
	workers           int
	timeout           time.Duration
	// own has each protocol's flags.
	own map[string]*pflag.FlagSet
}

func (f *searchFlags) declare(cmd *cobra.Command) {
	names := slices.Sorted(maps.Keys(protocols()))
	flags := cmd.Flags()
	flags.StringVar(&f.protocol, "protocol", "zen2", strings.Join(names, " or "))
	flags.StringVar(&f.preset, "preset", "small", "bounds to start from: "+presetNames())
	flags.BoolVar(&f.noReduction, "no-reduction", false, "turn symmetry reduction off")
	flags.IntVar(&f.workers, "workers", 0, "threads to search with (default: one for each processor)")
	flags.DurationVar(&f.timeout, "timeout", 0, "stop without a verdict after this long, such as 90s")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.StringVar(&f.reportDir, "report", "", "draw the counterexample as an HTML page in this `directory`")
	f.own = map[string]*pflag.FlagSet{}
	for name, protocol := range protocols() {
		f.own[name] = pflag.NewFlagSet(name, pflag.ContinueOnError)
		protocol.flags(f.own[name])
	}
	// Where two protocols have a flag of one name, the help shows this one's.
	flags.AddFlagSet(f.own["zen2"])
	for _, name := range names {
		flags.AddFlagSet(f.own[name])
	}
}

func (f *searchFlags) validate(cmd *cobra.Command) error {
	if f.timeout < 0 {
		return fmt.Errorf("--timeout is %v, but must not be negative", f.timeout)
	}
	return validateWorkers(cmd, f.workers)
}

func validateWorkers(cmd *cobra.Command, workers int) error {
	if cmd.Flags().Changed("workers") && (workers < 1 || workers > 1024) {
		return fmt.Errorf("--workers is %d, but must be from 1 to 1024", workers)
	}
	return nil
}

func (f *searchFlags) load(cmd *cobra.Command) (problem, error) {
	protocol, found := protocols()[f.protocol]
	if !found {
		return problem{}, fmt.Errorf("unknown protocol %q: choose %s", f.protocol, cmd.Flag("protocol").Usage)
	}
	err := f.validate(cmd)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		for name, own := range f.own {
			if own.Lookup(flag.Name) != nil && f.own[f.protocol].Lookup(flag.Name) == nil {
				err = fmt.Errorf("--%s is a flag of --protocol %s", flag.Name, name)
			}
		}
	})
	if err != nil {
		return problem{}, err
	}
	p, err := protocol.load(f.preset, cmd.Flags(), !f.noReduction)
	if err == nil && f.reportDir != "" {
		// A bad directory should not come to light only after a long search.
		err = os.MkdirAll(f.reportDir, 0o777)
	}
	return p, err
}

func (f *searchFlags) context(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	if f.timeout == 0 {
		return context.WithCancel(cmd.Context())
	}
	return context.WithTimeoutCause(cmd.Context(), f.timeout, fmt.Errorf("the time limit of %v was reached", f.timeout))
}

// report prints a result, and returns a failure unless all holds.
func (f *searchFlags) report(cmd *cobra.Command, p problem, result spec.Result) error {
	page, drawErr := f.draw(cmd, p, result)
	if f.json {
		if err := json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			Model string `json:"model"`
			spec.Result
			Report string `json:"report,omitempty"`
		}{p.title, result, page}); err != nil {
			return failure{err}
		}
	} else {
		printResult(cmd.OutOrStdout(), p.title, result)
		if page != "" {
			fmt.Fprintln(cmd.OutOrStdout(), "report:", page)
		}
	}
	if drawErr != nil {
		return failure{errors.Join(verdict(result), drawErr)}
	}
	return verdict(result)
}

func verdict(result spec.Result) error {
	switch {
	case result.Violation != nil:
		return failure{result.Violation}
	case !result.OK:
		return failure{errors.New("incomplete: " + result.Stopped)}
	}
	return nil
}

func printResult(out io.Writer, title string, r spec.Result) {
	fmt.Fprintf(out, "%s\n\n", title)
	if len(r.Counterexample) > 0 {
		fmt.Fprintln(out, r.Counterexample)
	}
	fmt.Fprintf(out, "%s, %s, depth %d, %.2f s\n", count(r.DistinctStates, "distinct state"), count(r.Transitions, "transition"), r.Depth, r.Seconds)
	if r.PeakBytes > 0 {
		fmt.Fprintf(out, "%s of memory, %.1f bytes a state\n", humanize.IBytes(r.PeakBytes), float64(r.PeakBytes)/float64(max(r.DistinctStates, 1)))
	}
	switch {
	case r.Violation != nil:
		fmt.Fprintln(out, "violation:", r.Violation)
	case r.OK:
		fmt.Fprintf(out, "chance that a fingerprint collision hid a state: %.1e\n", r.CollisionProbability)
		fmt.Fprintln(out, "ok: every invariant holds in every reachable state")
	default:
		fmt.Fprintf(out, "incomplete: %s, with no violation so far\n", r.Stopped)
	}
}

// count writes a number of things, such as "1 run" or "1,000 runs".
func count[N int | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
