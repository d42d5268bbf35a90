package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// Lister returns the IP address of each running machine that matches. If it
// finds only some, it returns them with an error. It must return soon after ctx ends.
type Lister func(ctx context.Context) ([]string, error)

// Provider is a seeds.Provider that stands between a node and a cloud's API.
//
// A node with no leader asks at least once a second and waits only a few
// seconds, which suits no cloud. So a Provider answers from its last list, and
// renews that in the background when it is asked and the list is old. It makes
// no request while nobody asks. It is safe for concurrent use.
type Provider struct {
	name   string
	config Config
	list   Lister

	life     context.Context
	end      context.CancelFunc
	listings sync.WaitGroup
	// answered is closed once the first listing has ended.
	answered chan struct{}

	mu      sync.Mutex
	listing bool
	dueAt   time.Time
	backOff time.Duration
	// whole is the last list that came without an error. hosts adds to it what
	// the latest listing found before it failed.
	whole, hosts []string
	err          error
}

// New returns a provider for a cloud that has no package here. The name starts its errors.
func New(name string, config Config, list Lister) (*Provider, error) {
	if err := config.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	config.Refresh, config.Timeout = cmp.Or(config.Refresh, DefaultRefresh), cmp.Or(config.Timeout, DefaultTimeout)
	p := &Provider{name: name, config: config, list: list, answered: make(chan struct{})}
	p.life, p.end = context.WithCancel(context.Background())
	return p, nil
}

// Seeds returns the last good list, in order, and the latest listing's error.
// It waits only for the first listing, which goes on if ctx ends first.
func (p *Provider) Seeds(ctx context.Context) ([]string, error) {
	p.mu.Lock()
	if p.life.Err() != nil {
		p.mu.Unlock()
		return nil, fmt.Errorf("%s: the provider is closed", p.name)
	}
	if !p.listing && !time.Now().Before(p.dueAt) {
		p.listing = true
		p.listings.Go(p.renew)
	}
	p.mu.Unlock()

	select {
	case <-p.answered:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dueAt.IsZero() {
		return nil, fmt.Errorf("%s: still waiting for the first list of machines: %w", p.name, ctx.Err())
	}
	return slices.Clone(p.hosts), p.err
}

// Close ends any listing in progress, and waits for it.
func (p *Provider) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.listings.Wait()
}

func (p *Provider) renew() {
	hosts, err := p.find()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dueAt.IsZero() {
		close(p.answered)
	}
	pause := p.config.Refresh
	if err == nil {
		p.whole, p.backOff, p.err = hosts, 0, nil
	} else {
		// The first retry is early, since a new machine's permissions and tags can arrive after it.
		least := p.config.Refresh / 16
		if errors.Is(err, ErrThrottled) {
			least = p.config.Refresh
		}
		p.backOff = min(max(2*p.backOff, least), 4*p.config.Refresh)
		pause, p.err = p.backOff, oneLine{fmt.Errorf("%s: %w", p.name, err)}
	}
	// A stale seed costs a failed dial, and a missing one can strand a node.
	p.hosts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.whole, hosts))))
	// Nodes lose their leader together, and must not go on asking in step.
	p.listing, p.dueAt = false, time.Now().Add(pause+rand.N(pause/4))
}

func (p *Provider) find() (hosts []string, err error) {
	ctx, cancel := context.WithTimeout(p.life, p.config.Timeout)
	defer cancel()
	addresses, err := p.list(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no whole answer within %v; check the route to the API, or raise the timeout: %w", p.config.Timeout, err)
	}
	for _, address := range addresses {
		switch ip, bad := netip.ParseAddr(address); {
		case bad != nil || ip.Zone() != "":
			err = cmp.Or(err, fmt.Errorf("the API gave %.100q as an IP address", address))
		case p.config.Port != 0:
			hosts = append(hosts, netip.AddrPortFrom(ip, p.config.Port).String())
		case ip.Is6():
			hosts = append(hosts, "["+ip.String()+"]")
		default:
			hosts = append(hosts, ip.String())
		}
	}
	// The machine that asks is usually a match itself, so none is a mistake and not a list.
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("%w tags %q and zones %q; check their spelling, and the account and region", ErrNoMachines, p.config.Tags, p.config.Zones)
	}
	return hosts, err
}

// oneLine keeps an SDK's long error in one piece: a node logs each line as a problem of its own.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }

func (e oneLine) Unwrap() error { return e.error }
