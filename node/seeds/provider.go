// Package seeds finds the addresses at which a node looks for its cluster.
//
// A [Provider] lists hosts, and a [Resolver] turns the lists of several
// providers into addresses, afresh in every round of discovery.
package seeds

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Provider is a source of seed hosts.
type Provider interface {
	// Seeds returns entries in the form that [Parse] reads. Those that come
	// with an error are still used. It must return soon after ctx ends.
	Seeds(ctx context.Context) ([]string, error)
}

// Static is a fixed list: discovery.seed_hosts.
type Static []string

// Seeds returns the list.
func (s Static) Seeds(context.Context) ([]string, error) { return s, nil }

// FileName is the name of a [File] in a node's configuration directory.
const FileName = "unicast_hosts.txt"

// MaxFileBytes bounds a [File].
const MaxFileBytes = 1 << 20

// File is the path of a file with one entry on each line, where # starts a
// comment. It is read in every round, so a change needs no restart.
type File string

// Seeds returns the file's good entries, and an error for each bad line.
func (f File) Seeds(context.Context) ([]string, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readHosts(string(f), file)
}

// maxBadLines keeps a file of the wrong kind from flooding the log.
const maxBadLines = 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readHosts(name string, r io.Reader) ([]string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxFileBytes+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(text) > MaxFileBytes:
		return nil, fmt.Errorf("%s is over 1 MiB", name)
	}
	var entries []string
	var problems []error
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if _, err := Parse(line, DefaultPort); err == nil {
			entries = append(entries, line)
		} else if len(problems) < maxBadLines {
			if strings.ContainsAny(line, ", \t") {
				err = fmt.Errorf("%.300q: write one host or host:port on each line", line)
			}
			problems = append(problems, fmt.Errorf("%s line %d: %w", name, i+1, err))
		}
	}
	return entries, errors.Join(problems...)
}
