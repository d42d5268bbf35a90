// Package cloudtest holds the checks that every cloud's provider must pass.
package cloudtest

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/quorate/quorate/cloud"
)

// Shop returns a configuration for the machines tagged cluster=shop.
func Shop() cloud.Config { return cloud.Config{Tags: map[string]string{"cluster": "shop"}} }

// Reply answers every request alike.
func Reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Hang answers no request, and returns when its client gives up.
func Hang(_ http.ResponseWriter, r *http.Request) {
	// A server notices a closed connection only once the body has been read.
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// Want is what a provider's first listing should give.
type Want struct {
	Hosts []string
	// Is is the one of package cloud's errors that the error matches, if any.
	Is error
	// Says are parts of the error's text. With none, there is no error.
	Says []string
}

// Check fails the test unless the provider gives what is wanted. It closes the provider.
func (w Want) Check(t *testing.T, provider *cloud.Provider) {
	t.Helper()
	defer provider.Close()
	hosts, err := provider.Seeds(t.Context())
	if !slices.Equal(hosts, w.Hosts) {
		t.Errorf("got hosts %q, want %q", hosts, w.Hosts)
	}
	if (err == nil) != (len(w.Says) == 0) {
		t.Fatalf("got error %v, want one that says %q", err, w.Says)
	}
	for _, kind := range []error{cloud.ErrCredentials, cloud.ErrPermission, cloud.ErrThrottled, cloud.ErrNoMachines} {
		if got := errors.Is(err, kind); got != errors.Is(w.Is, kind) {
			t.Errorf("errors.Is(%q, %q) is %v", err, kind, got)
		}
	}
	for _, part := range w.Says {
		if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("error %q is not one line that says %q", err, part)
		}
	}
	t.Log(hosts, err)
}
