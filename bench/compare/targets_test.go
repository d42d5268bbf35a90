package main

import (
	"strings"
	"testing"

	"github.com/quorate/quorate/bench/internal/cores"
	"github.com/quorate/quorate/bench/internal/program"
	"github.com/quorate/quorate/bench/internal/table"
)

func TestEachProductIsJudgedByItsOwnBestPlacement(t *testing.T) {
	c := &comparison{
		Run: &program.Run{Only: []string{partWrites}}, repeats: 1,
		samples: map[figure]table.Samples{}, absent: map[string]string{openSearch: "absent"},
	}
	for subject, rates := range map[string][]float64{ours: {300, 200}, etcd: {100, 160}} {
		for i, p := range c.placements() {
			c.record(subject, p.of(writeRate), rates[i])
			c.record(subject, p.of(writeP99), float64(i+1))
		}
	}
	var out strings.Builder
	c.report().Write(&out)
	for _, row := range []string{
		"| Writes, 64 clients | 300/s (300 to 300) | etcd | 160/s (160 to 160) | 1.87x | 2x | short |",
		"| Write p99, 64 clients | 1 s (1 to 1) | etcd | 2 s (2 to 2) | 2.00x | 1x | met |",
		"| OpenSearch | absent |  | 100x | SKIPPED |",
	} {
		if !strings.Contains(out.String(), row) {
			t.Errorf("%s is missing from %s", row, &out)
		}
	}
}

func TestACoreIsJudgedOnlyOnAllItsRuns(t *testing.T) {
	c := &comparison{Run: &program.Run{Only: []string{partCore}}, repeats: 1, samples: map[figure]table.Samples{}}
	for run := 1; run <= coreRunsPerRepeat; run++ {
		c.record(ours, coreMeasure(cores.Shapes[0]), 1)
		c.record(raft, coreMeasure(cores.Shapes[0]), 3)
		var out strings.Builder
		c.report().Write(&out)
		if met := strings.Contains(out.String(), "| met |"); met != (run == coreRunsPerRepeat) {
			t.Errorf("after %d runs:%s", run, &out)
		}
	}
}
