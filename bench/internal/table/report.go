package table

import (
	"fmt"
	"io"
	"math"
)

// Target is what Quorate must achieve.
type Target struct {
	text string
	met  func(Comparison) bool
}

// Times is met when Quorate's median is at least this many times better.
func Times(factor float64) Target {
	return Target{fmt.Sprintf("%gx", factor), func(c Comparison) bool { return c.ratio() >= factor }}
}

var (
	// Better is not met by a tie.
	Better = Target{"over 1x", func(c Comparison) bool { return c.ratio() > 1 }}
	// Never is met when Quorate's count is 0 in every run, whatever the peer's.
	Never = Target{"0", func(c Comparison) bool { return c.Ours.total() == 0 }}
)

// Comparison is a measure with a target.
type Comparison struct {
	Measure      string
	Unit         Unit
	Peer         string
	Ours, Theirs Samples
	Target       Target
	// Runs is how many samples each side needs for a verdict.
	Runs int
	// Skipped, if not empty, is why the peer was not run.
	Skipped string
}

// ratio is how many times better Quorate's median is.
func (c Comparison) ratio() float64 {
	if c.Unit == PerSecond {
		return c.Ours.Median() / c.Theirs.Median()
	}
	return c.Theirs.Median() / c.Ours.Median()
}

func (c Comparison) cells() []string {
	theirs, ratio, verdict := c.Unit.Summary(c.Theirs), "", "short"
	switch {
	case c.Skipped != "":
		theirs, verdict = c.Skipped, "SKIPPED"
	case len(c.Ours) < c.Runs || len(c.Theirs) < c.Runs:
		// The runs that failed may be the slow ones, so the rest decide nothing.
		verdict = "FAILED"
	default:
		if c.Unit != Count {
			// Rounded down, so that a miss never looks like its target.
			ratio = fmt.Sprintf("%.2fx", math.Floor(c.ratio()*100)/100)
		}
		if c.Target.met(c) {
			verdict = "met"
		}
	}
	return []string{c.Measure, c.Unit.Summary(c.Ours), c.Peer, theirs, ratio, c.Target.text, verdict}
}

// Report gathers rows. Those with no target are printed apart, with no verdict.
type Report struct {
	judged, noted [][]string
}

// Compare adds a row with a verdict.
func (r *Report) Compare(c Comparison) { r.judged = append(r.judged, c.cells()) }

// Note adds a row with no target, if there are samples.
func (r *Report) Note(measure, subject string, unit Unit, samples Samples) {
	if len(samples) > 0 {
		r.noted = append(r.noted, []string{measure, subject, unit.Summary(samples)})
	}
}

// Write prints both tables.
func (r *Report) Write(out io.Writer) {
	Write(out, "Targets", []string{"Measure", "Quorate", "Peer", "Peer's figure", "Ratio", "Target", "Verdict"}, r.judged)
	Write(out, "Figures with no target", []string{"Measure", "Of", "Figure"}, r.noted)
}
