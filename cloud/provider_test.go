package cloud_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorate/quorate/cloud"
	"github.com/quorate/quorate/cloud/internal/cloudtest"
)

// api is a cloud whose answer the test sets.
type api struct {
	mu        sync.Mutex
	addresses []string
	err       error
	delay     time.Duration
	calls     []time.Time
}

func (a *api) set(delay time.Duration, err error, addresses ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.delay, a.err, a.addresses = delay, err, addresses
}

func (a *api) list(ctx context.Context) ([]string, error) {
	a.mu.Lock()
	a.calls = append(a.calls, time.Now())
	addresses, err, delay := a.addresses, a.err, a.delay
	a.mu.Unlock()
	select {
	case <-time.After(delay):
		return addresses, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pauses returns the times between calls.
func (a *api) pauses() (pauses []time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := 1; i < len(a.calls); i++ {
		pauses = append(pauses, a.calls[i].Sub(a.calls[i-1]))
	}
	return pauses
}

// simulate runs a test in simulated time, which also fails it if a goroutine outlives Close.
func simulate(t *testing.T, test func(*testing.T, *api, *cloud.Provider)) {
	synctest.Test(t, func(t *testing.T) {
		a := &api{}
		p, err := cloud.New("test", cloudtest.Shop(), a.list)
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		test(t, a, p)
	})
}

const round = 100 * time.Millisecond

// ask asks as a node with no leader would, for this long, and returns the last answer.
func ask(p *cloud.Provider, length time.Duration) (hosts []string, err error) {
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(round) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		hosts, err = p.Seeds(ctx)
		cancel()
	}
	return hosts, err
}

func TestTheCloudIsAskedOncePerRefreshAndNotInStep(t *testing.T) {
	simulate(t, func(t *testing.T, a *api, p *cloud.Provider) {
		a.set(0, nil, "192.0.2.1")
		var nodes sync.WaitGroup
		for range 3 {
			nodes.Go(func() { _, _ = ask(p, 10*time.Minute) })
		}
		nodes.Wait()
		pauses := a.pauses()
		if least, most := slices.Min(pauses), slices.Max(pauses); least < 30*time.Second || most > 38*time.Second || least == most {
			t.Errorf("paused for %v", pauses)
		}
		time.Sleep(time.Hour)
		if len(a.pauses()) != len(pauses) {
			t.Error("the cloud was asked while no node was asking")
		}
	})
}

func TestFailuresBackOffAndSuccessResets(t *testing.T) {
	for cause, first := range map[error]time.Duration{cloud.ErrPermission: 1875 * time.Millisecond, cloud.ErrThrottled: 30 * time.Second} {
		simulate(t, func(t *testing.T, a *api, p *cloud.Provider) {
			for range 2 {
				a.set(0, nil, "192.0.2.1")
				_, _ = ask(p, 3*time.Minute)
				before := len(a.pauses()) + 1
				a.set(0, cause)
				if _, err := ask(p, 10*time.Minute); !errors.Is(err, cause) {
					t.Fatalf("got %v, want %v", err, cause)
				}
				for i, got := range a.pauses()[before:] {
					if want := min(first<<i, 2*time.Minute); got < want || got > want*5/4+round {
						t.Fatalf("%v: pause %d was %v, want about %v", cause, i, got, want)
					}
				}
			}
		})
	}
}

func TestTheLastGoodListOutlivesFailures(t *testing.T) {
	simulate(t, func(t *testing.T, a *api, p *cloud.Provider) {
		down := errors.New("down\nfor now")
		for _, step := range []struct {
			delay       time.Duration
			err         error
			given, want string
			says        string
		}{
			{given: "192.0.2.2 192.0.2.1 192.0.2.2", want: "192.0.2.1 192.0.2.2"},
			{err: down, want: "192.0.2.1 192.0.2.2", says: "test: down for now"},
			{want: "192.0.2.1 192.0.2.2", says: `no running machine matches tags map["cluster":"shop"]`},
			{delay: time.Hour, want: "192.0.2.1 192.0.2.2", says: "no whole answer within 30s"},
			{err: down, given: "192.0.2.3", want: "192.0.2.1 192.0.2.2 192.0.2.3", says: "down"},
			{given: "192.0.2.4 n1.example.com fe80::1%a", want: "192.0.2.1 192.0.2.2 192.0.2.4", says: `gave "n1.example.com" as an IP address`},
			{given: "2001:db8::5", want: "[2001:db8::5]"},
		} {
			a.set(step.delay, step.err, strings.Fields(step.given)...)
			hosts, err := ask(p, 4*time.Minute)
			if strings.Join(hosts, " ") != step.want || (err == nil) != (step.says == "") || err != nil && !strings.Contains(err.Error(), step.says) {
				t.Errorf("%+v: got %q, %v", step, hosts, err)
			}
		}
	})
}

func TestAnAPISlowerThanARoundStillGivesSeeds(t *testing.T) {
	simulate(t, func(t *testing.T, a *api, p *cloud.Provider) {
		a.set(12*time.Second, nil, "192.0.2.1")
		if hosts, err := ask(p, round); hosts != nil || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first round got %q, %v", hosts, err)
		}
		if hosts, err := ask(p, 10*time.Second); len(hosts) != 1 || err != nil || len(a.pauses()) != 0 {
			t.Errorf("got %q, %v, after %d more listings", hosts, err, len(a.pauses()))
		}
		time.Sleep(time.Hour)
		start := time.Now()
		if hosts, _ := p.Seeds(t.Context()); len(hosts) != 1 || time.Since(start) != 0 {
			t.Errorf("with an old list, got %q after %v", hosts, time.Since(start))
		}
	})
}

func TestCloseEndsAListingAtOnce(t *testing.T) {
	simulate(t, func(t *testing.T, a *api, p *cloud.Provider) {
		a.set(time.Hour, nil)
		_, _ = ask(p, round)
		start := time.Now()
		p.Close()
		if _, err := p.Seeds(t.Context()); err == nil || !strings.Contains(err.Error(), "closed") || time.Since(start) != 0 {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestAPortIsAddedToEachAddress(t *testing.T) {
	config, a := cloudtest.Shop(), &api{addresses: []string{"192.0.2.1", "2001:db8::1"}}
	config.Port = 9301
	p, err := cloud.New("test", config, a.list)
	if err != nil {
		t.Fatal(err)
	}
	cloudtest.Want{Hosts: []string{"192.0.2.1:9301", "[2001:db8::1]:9301"}}.Check(t, p)
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	tags := cloudtest.Shop().Tags
	for says, config := range map[string]cloud.Config{
		"at least one tag":   {},
		"a tag has no name":  {Tags: map[string]string{" ": "x"}},
		"a zone has no name": {Tags: tags, Zones: []string{""}},
		"is 30ns":            {Tags: tags, Refresh: 30},
		"is 25h":             {Tags: tags, Refresh: 25 * time.Hour},
		"timeout is -1s":     {Tags: tags, Timeout: -time.Second},
	} {
		if _, err := cloud.New("test", config, nil); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}
