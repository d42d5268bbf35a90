package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quorate/quorate/linearizability"
	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/spec"
	"github.com/quorate/quorate/spec/report"
)

// draw writes a search's page, if one was asked for, and returns its path. A
// search without a counterexample gets one too, so that no earlier page is taken for its.
func (f *searchFlags) draw(cmd *cobra.Command, p problem, result spec.Result) (path string, err error) {
	if f.reportDir == "" {
		return "", nil
	}
	page := report.Counterexample(result.Counterexample, result.Violation)
	page.Title, page.Replay = p.title, cmd.CommandPath()
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "report" {
			page.Replay += fmt.Sprintf(" --%s=%s", flag.Name, strings.Trim(flag.Value.String(), "[]"))
		}
	})
	var history *linearizability.History
	switch {
	case result.OK:
		page.Verdict = "Every invariant holds in every reachable state, so there is no counterexample to draw."
	case result.Violation == nil:
		page.Failed, page.Verdict = true, verdict(result).Error()
	case p.clients != nil:
		history = p.clients(result.Counterexample)
	}
	return savePages(f.reportDir, cmd.Name()+"-"+f.protocol, page, history)
}

// savePages writes a run's page and, if it had clients, Porcupine's view beside it.
func savePages(dir, name string, page *report.Run, history *linearizability.History) (path string, err error) {
	if history != nil {
		var view bytes.Buffer
		link := report.Link{Text: "Porcupine's view of the client history", File: name + "-history.html"}
		if err := history.Visualize(&view, proptest.PorcupineTimeout); err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, link.File), view.Bytes(), 0o666); err != nil {
			return "", err
		}
		page.Links = append(page.Links, link)
	}
	return page.Save(dir, name+".html")
}
