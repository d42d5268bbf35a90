// Package hostsfile keeps a node's unicast_hosts.txt. Start with [Open].
package hostsfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
)

// header marks a file as one that may be replaced.
const header = "# Kept by quorate-seeds, which undoes any edit."

// maxBytes is the most that a node reads.
const maxBytes = 1 << 20

// File is a hosts file that this program owns.
type File struct {
	path string
	// inherited is an earlier run's list, which stands until a whole one comes.
	inherited []string
}

// Open makes the file if it is missing. It refuses one with somebody else's text in it.
func Open(path string) (*File, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	f := &File{}
	// Renaming over a link would replace the link, and leave its target stale.
	if f.path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	lines, ours := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), header)
	if !ours && lines != "" {
		return nil, fmt.Errorf("%s was not written by quorate-seeds; move its hosts to discovery.seed_hosts, and delete it", path)
	}
	for line := range strings.Lines(lines) {
		line, _, _ = strings.Cut(line, "#")
		f.inherited = append(f.inherited, strings.Fields(line)...)
	}
	return f, nil
}

// read also makes a missing file, whose mode each replacement then keeps. The
// node may run as another user, and a new temporary file would be private.
func read(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes) {
		return nil, fmt.Errorf("%s is not a hosts file: name a regular file of at most 1 MiB", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	return text, errors.Join(err, file.Close())
}

// Update replaces the file in one step, unless it already holds these hosts or
// there are none. whole says that they came without an error. It returns the
// hosts that it wrote, if any.
func (f *File) Update(hosts []string, whole bool) (written []string, err error) {
	if whole && len(hosts) > 0 {
		f.inherited = nil
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(hosts, f.inherited))))
	if len(hosts) == 0 {
		return nil, nil
	}
	text := []byte(header + "\n" + strings.Join(hosts, "\n") + "\n")
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%d hosts are more than a node reads; tag only the nodes that may vote", len(hosts))
	}
	old, err := read(f.path)
	if err != nil || bytes.Equal(old, text) {
		return nil, err
	}
	if err := atomic.WriteFile(f.path, bytes.NewReader(text)); err != nil {
		return nil, err
	}
	return hosts, nil
}
