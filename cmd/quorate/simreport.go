package main

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/spec/report"
)

// show plays one seed again for the log and the report, so that the other runs pay nothing for them.
func (f *simFlags) show(out io.Writer, job simJob, seed uint64, result *simResult) error {
	name := fmt.Sprint("seed-", seed)
	if job.file != "" {
		name = strings.TrimSuffix(filepath.Base(job.file), filepath.Ext(job.file)) + "-" + name
	}
	page := report.Run{Title: "Simulation " + name, Verdict: "Every check held.", Replay: f.replay(job, seed)}
	options, log := proptest.Options{Seed: seed, Only: f.batch.Only}, bufio.NewWriter(out)
	if f.log {
		options.Log = log
	}
	if f.report != "" {
		options.Report = &page
	}
	run := proptest.Run(options, job.script)
	if err := log.Flush(); err != nil || f.report == "" {
		return err
	}
	if run.Failure != nil {
		page.Failed, page.Verdict = true, run.Failure.Error()
	}
	path, err := savePages(f.report, name, &page, run.History)
	result.Reports = append(result.Reports, path)
	return err
}
