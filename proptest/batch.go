package proptest

import (
	"cmp"
	"context"
	"runtime"
	"sync"
)

// Batch is one script played with many seeds.
type Batch struct {
	// Script is played once for each seed, on several goroutines at once.
	Script Script
	// The seeds are Seed, Seed+1 and so on, Runs of them.
	Seed uint64
	Runs int
	// Shards, if not 0, leaves all but every Shards'th seed, from index Shard, to other batches.
	Shard, Shards int
	// Workers defaults to one for each processor. It does not change the summary.
	Workers int
	// Only is as in [Options].
	Only []Check
	// Progress, if set, is called after each run, by one goroutine at a time.
	Progress func(done int)
}

// Summary is what came of a batch, up to and including its lowest failing seed.
type Summary struct {
	// OK is whether every run was made and every check held.
	OK bool `json:"ok"`
	// Runs counts those that the totals cover.
	Runs int `json:"runs"`
	Totals
	// Failure is that of the lowest failing seed, or nil.
	Failure *Failure `json:"failure,omitempty"`
}

// Add counts other's runs as well.
func (t *Totals) Add(other Totals) {
	t.Events += other.Events
	t.Commits += other.Commits
	t.OperationsChecked += other.OperationsChecked
	t.Simulated += other.Simulated
	t.Digest += other.Digest
	for r, count := range other.Counts {
		t.Counts[r] += count
	}
}

// Size returns how many runs belong to this shard.
func (b Batch) Size() int {
	if b.Shard >= b.Runs {
		return 0
	}
	return (b.Runs-b.Shard-1)/max(b.Shards, 1) + 1
}

// Run plays the seeds until one fails or ctx ends.
func (b Batch) Run(ctx context.Context) Summary {
	var (
		mu      sync.Mutex
		summary Summary
		claimed int
		// early holds results until those of all lower seeds are in.
		early   = map[int]Result{}
		workers sync.WaitGroup
	)
	for range min(cmp.Or(b.Workers, runtime.GOMAXPROCS(0)), b.Size()) {
		workers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for claimed < b.Size() && summary.Failure == nil && ctx.Err() == nil {
				index := claimed
				claimed++
				mu.Unlock()
				result := Run(Options{Seed: b.Seed + uint64(b.Shard+index*max(b.Shards, 1)), Only: b.Only}, b.Script)
				result.History = nil
				mu.Lock()
				early[index] = result
				for next, in := early[summary.Runs]; in && summary.Failure == nil; next, in = early[summary.Runs] {
					delete(early, summary.Runs)
					summary.Runs++
					summary.Add(next.Totals)
					summary.Failure = next.Failure
				}
				if b.Progress != nil {
					b.Progress(summary.Runs)
				}
			}
		})
	}
	workers.Wait()
	summary.OK = summary.Failure == nil && summary.Runs == b.Size() && summary.Runs > 0
	return summary
}
