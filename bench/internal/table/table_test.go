package table

import (
	"strings"
	"testing"
)

func TestARowIsMetOnlyWhenItsTargetIs(t *testing.T) {
	for _, c := range []struct {
		Comparison
		ending string
	}{
		{Comparison{Ours: Samples{1, 9, 1}, Theirs: Samples{2, 2, 1}, Target: Times(2)}, "1 s (1 to 9) |  | 2 s (1 to 2) | 2.00x | 2x | met"},
		{Comparison{Ours: Samples{1, 1, 1}, Theirs: Samples{1.999, 1.999, 9}, Target: Times(2)}, "1.99x | 2x | short"},
		{Comparison{Unit: PerSecond, Ours: Samples{1, 1, 1}, Theirs: Samples{2, 2, 2}, Target: Times(2)}, "0.50x | 2x | short"},
		{Comparison{Unit: PerSecond, Ours: Samples{4, 4, 4}, Theirs: Samples{2, 2, 2}, Target: Times(2)}, "2.00x | 2x | met"},
		{Comparison{Ours: Samples{1, 1, 1}, Theirs: Samples{1, 1, 1}, Target: Better}, "short"},
		{Comparison{Unit: Count, Ours: Samples{0, 0, 1}, Theirs: Samples{5, 5, 5}, Target: Never}, "1 in all |  | 15 in all |  | 0 | short"},
		{Comparison{Unit: Count, Ours: Samples{0, 0, 0}, Theirs: Samples{0, 0, 0}, Target: Never}, "met"},
		{Comparison{Ours: Samples{1, 1}, Theirs: Samples{9, 9, 9}, Target: Times(2)}, "FAILED"},
		{Comparison{Ours: Samples{1, 1, 1}, Target: Times(2)}, "FAILED"},
		{Comparison{Ours: Samples{1, 1, 1}, Target: Times(2), Skipped: "absent"}, "absent |  | 2x | SKIPPED"},
	} {
		var out strings.Builder
		var r Report
		c.Runs = 3
		r.Compare(c.Comparison)
		r.Write(&out)
		if !strings.HasSuffix(out.String(), "| "+c.ending+" |\n") {
			t.Errorf("the row should end with %q:%s", c.ending, &out)
		}
	}
}

func TestAFigureWithNoTargetGetsNoVerdict(t *testing.T) {
	var out strings.Builder
	var r Report
	r.Note("Write", "raft", Seconds, Samples{0.0012344, 0.0009, 0.0014, 0.002})
	r.Write(&out)
	want := "\n### Figures with no target\n\n| Measure | Of | Figure |\n|---|---|---|\n| Write | raft | 1.32 ms (0.9 to 2) |\n"
	if out.String() != want {
		t.Errorf("got %q", &out)
	}
}
