package seeds

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func wantAddresses(t *testing.T, r *Resolver, want string) {
	t.Helper()
	if got := fmt.Sprint(r.Resolve(t.Context())); got != want {
		t.Fatalf("resolved %s; want %s", got, want)
	}
}

func TestFileAddsToTheListAndIsReadInEveryRound(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	var log bytes.Buffer
	r := &Resolver{Providers: []Provider{Static{"192.0.2.1"}, File(path)}, Port: 9400, Log: slog.New(slog.NewTextHandler(&log, nil))}
	wantAddresses(t, r, "[192.0.2.1:9400]")

	if err := os.WriteFile(path, []byte("# seeds\n192.0.2.1:9400\n::1\n[2001:db8::1]:9301\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for range 3 {
		wantAddresses(t, r, "[192.0.2.1:9400 [2001:db8::1]:9301]")
	}
	for _, problem := range []string{"open ", "line 3"} {
		if strings.Count(log.String(), problem) != 1 {
			t.Errorf("want %q once in the log:\n%s", problem, &log)
		}
	}
}

func TestFileIsReadHoweverItWasSaved(t *testing.T) {
	const clean = "n1\n192.0.2.2:9301\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		clean, utf16, "\ufeff" + clean, "n1\r\n192.0.2.2:9301", "n1\r192.0.2.2:9301\r", "\n  # two\n\tn1 \n\n192.0.2.2:9301 # second\n",
	} {
		if got, err := readHosts("hosts", strings.NewReader(text)); err != nil || fmt.Sprint(got) != "[n1 192.0.2.2:9301]" {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
	if _, err := readHosts("hosts", strings.NewReader(strings.Repeat("n1\n", MaxFileBytes))); err == nil {
		t.Error("an oversized file was read")
	}
}

func TestNamesMayBeLateHungOrChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records := map[string][]netip.Addr{}
		var pending atomic.Int32
		r := &Resolver{
			Providers: []Provider{Static{"hung1", "hung2", "n1", "n2:9301"}}, MaxLookups: 2, Log: slog.New(slog.DiscardHandler),
			Lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
				if pending.Add(1) > 2 {
					t.Error("more look-ups are pending than allowed")
				}
				defer pending.Add(-1)
				if strings.HasPrefix(name, "hung") {
					<-ctx.Done()
				}
				if records[name] == nil {
					return nil, errors.New("no such host")
				}
				return records[name], nil
			},
		}
		wantAddresses(t, r, "[]")

		records["n1"] = []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("2001:db8::1")}
		records["n2"] = []netip.Addr{netip.MustParseAddr("::ffff:192.0.2.2")}
		start := time.Now()
		wantAddresses(t, r, "[192.0.2.1:9300 192.0.2.2:9301 [2001:db8::1]:9300]")
		if took := time.Since(start); took > DefaultTimeout {
			t.Errorf("a round took %v", took)
		}

		records["n1"] = []netip.Addr{netip.MustParseAddr("192.0.2.7")}
		wantAddresses(t, r, "[192.0.2.2:9301 192.0.2.7:9300]")
	})
}
