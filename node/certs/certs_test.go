package certs_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/quorate/quorate/node/certs"
)

func issue(t *testing.T, dir string, requests ...certs.Request) []string {
	t.Helper()
	written, err := certs.Issue(dir, time.Hour, requests...)
	if err != nil {
		t.Fatal(err)
	}
	return written
}

func TestLaterCertificatesShareTheFirstAuthority(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	first := issue(t, dir, certs.Request{Name: "n1"})
	later := issue(t, dir, certs.Request{Name: "n2", Hosts: []string{"192.0.2.2", "[2001:db8::2]", "n2.example.com"}})
	config, err := certs.Load(first[0], later[0], later[1])
	if err != nil || len(first) != 4 || len(later) != 2 {
		t.Fatal(first, later, err)
	}
	for host, want := range map[string]bool{"192.0.2.2": true, "2001:db8::2": true, "n2.example.com": true, "n2": true, "127.0.0.1": true, "n1": false} {
		if err := config.Certificates[0].Leaf.VerifyHostname(host); (err == nil) != want {
			t.Errorf("%s: %v", host, err)
		}
	}
	if info, err := os.Stat(later[1]); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others may read the key: %v", err)
	}
}

func TestABadRequestWritesNothing(t *testing.T) {
	dir := t.TempDir()
	before := issue(t, dir, certs.Request{Name: "n1"})
	for want, bad := range map[string]certs.Request{
		"already has":        {Name: "n1"},
		"twice":              {Name: "GOOD"},
		`"../n2" cannot`:     {Name: "../n2"},
		`"CA" cannot`:        {Name: "CA"},
		"leave out any port": {Name: "n2", Hosts: []string{"192.0.2.2:9300"}},
	} {
		_, err := certs.Issue(dir, time.Hour, certs.Request{Name: "good"}, bad)
		if files, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(files) != len(before) {
			t.Errorf("%+v: %v, and %d files", bad, err, len(files))
		}
	}
}

func TestLoadNamesTheFileAtFault(t *testing.T) {
	ours, theirs := issue(t, t.TempDir(), certs.Request{Name: "n1"}), issue(t, t.TempDir(), certs.Request{Name: "n1"})
	for want, files := range map[string][3]string{
		ours[1] + " holds no PEM certificate": {ours[1], ours[2], ours[3]},
		" with " + theirs[3]:                  {ours[0], ours[2], theirs[3]},
		theirs[2] + " is not valid under":     {ours[0], theirs[2], theirs[3]},
	} {
		if _, err := certs.Load(files[0], files[1], files[2]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	files := issue(t, t.TempDir(), certs.Request{Name: "n1"})
	for _, path := range files {
		data, _ := os.ReadFile(path)
		if err := os.WriteFile(path, append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte(" \r\n"))...), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := certs.Load(files[0], files[2], files[3]); err != nil {
		t.Fatal(err)
	}
}
