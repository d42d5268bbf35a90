// Package table turns samples into Markdown tables. [Comparison] is the only
// place where a target is judged.
package table

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Write prints a titled table, or nothing if there are no rows.
func Write(out io.Writer, title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	line := func(cells []string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	fmt.Fprintf(out, "\n### %s\n\n", title)
	line(header)
	fmt.Fprintf(out, "|%s\n", strings.Repeat("---|", len(header)))
	for _, row := range rows {
		line(row)
	}
}

// Samples are one figure from each run.
type Samples []float64

// Median needs at least one sample.
func (s Samples) Median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s Samples) total() (sum float64) {
	for _, sample := range s {
		sum += sample
	}
	return sum
}

// Unit says how a figure is printed, and which way is better.
type Unit uint8

// The units. More is better only for PerSecond.
const (
	Seconds Unit = iota
	PerSecond
	Bytes
	// Count is summed over the runs, since a median would hide a rare event.
	Count
)

// Format prints a figure to three digits, and a count of 100 or more to its last.
func (u Unit) Format(figure float64) string {
	scale, suffix := u.scale(figure)
	return u.number(figure/scale) + suffix
}

func (u Unit) scale(figure float64) (scale float64, suffix string) {
	switch {
	case u == PerSecond:
		return 1, "/s"
	case u == Count:
		return 1, ""
	case u == Bytes && figure >= 1<<20:
		return 1 << 20, " MiB"
	case u == Bytes && figure >= 1<<10:
		return 1 << 10, " KiB"
	case u == Bytes:
		return 1, " B"
	case figure >= 1:
		return 1, " s"
	case figure >= 1e-3:
		return 1e-3, " ms"
	}
	return 1e-6, " µs"
}

func (u Unit) number(x float64) string {
	if u == Count && x >= 100 {
		x = math.Round(x)
	} else {
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	}
	return humanize.Commaf(x)
}

// Summary prints the median, and then the lowest and highest sample.
func (u Unit) Summary(s Samples) string {
	switch {
	case len(s) == 0:
		return "none"
	case u == Count:
		return u.Format(s.total()) + " in all"
	}
	scale, _ := u.scale(s.Median())
	return fmt.Sprintf("%s (%s to %s)", u.Format(s.Median()), u.number(slices.Min(s)/scale), u.number(slices.Max(s)/scale))
}
