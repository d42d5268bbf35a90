package seeds

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/quorate/quorate/protocol/cluster"
)

// Defaults of a [Resolver].
const (
	DefaultTimeout    = 5 * time.Second
	DefaultMaxLookups = 10
)

// Resolver turns providers' entries into addresses. Set its fields before the
// first call of Resolve. A zero field has a default. It is not safe for
// concurrent use.
type Resolver struct {
	// Providers are all asked in every round.
	Providers []Provider
	// Port is that of an entry which names none.
	Port uint16
	// Timeout bounds one round (discovery.seed_resolver.timeout).
	Timeout time.Duration
	// MaxLookups bounds the look-ups in progress (discovery.seed_resolver.max_concurrent_resolvers).
	MaxLookups int
	// Lookup returns all of a name's addresses. It must return soon after ctx
	// ends. The default asks the system's resolver.
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	// Log is told of each problem once, until a round passes without it.
	Log *slog.Logger

	last *round
}

// round is what one call of Resolve has found so far.
type round struct {
	slots chan struct{}

	mu        sync.Mutex
	addresses map[cluster.Address]bool
	problems  map[string]bool
	// slow holds the names whose look-up ran out of time.
	slow map[string]bool
}

// Resolve asks every provider, looks up every name, and returns the distinct
// addresses in order. What fails or is late is logged and left out. It leaves
// no goroutine behind.
func (r *Resolver) Resolve(ctx context.Context) []cluster.Address {
	limited, cancel := context.WithTimeout(ctx, cmp.Or(r.Timeout, DefaultTimeout))
	defer cancel()

	last := cmp.Or(r.last, &round{})
	found := &round{
		slots:     make(chan struct{}, cmp.Or(r.MaxLookups, DefaultMaxLookups)),
		addresses: map[cluster.Address]bool{}, problems: map[string]bool{}, slow: map[string]bool{},
	}
	var providers sync.WaitGroup
	for _, provider := range r.Providers {
		providers.Go(func() { r.ask(limited, provider, found, last.slow) })
	}
	providers.Wait()

	for _, problem := range slices.Sorted(maps.Keys(found.problems)) {
		if !last.problems[problem] && ctx.Err() == nil {
			cmp.Or(r.Log, slog.Default()).Warn("seed host skipped", "reason", problem)
		}
	}
	r.last = found
	return slices.Sorted(maps.Keys(found.addresses))
}

func (r *Resolver) ask(ctx context.Context, provider Provider, found *round, wasSlow map[string]bool) {
	texts, err := provider.Seeds(ctx)
	found.fail(err)
	// Names that hung last time go last, so that they cannot take every slot.
	var prompt, slow []Entry
	for _, text := range texts {
		switch entry, err := Parse(text, cmp.Or(r.Port, DefaultPort)); {
		case err != nil:
			found.fail(err)
		case entry.IP.IsValid():
			found.add(entry.Port, entry.IP)
		case wasSlow[entry.Name]:
			slow = append(slow, entry)
		default:
			prompt = append(prompt, entry)
		}
	}

	var lookups sync.WaitGroup
	defer lookups.Wait()
	for _, entry := range append(prompt, slow...) {
		found.slots <- struct{}{}
		if ctx.Err() != nil {
			<-found.slots
			found.late(entry.Name, wasSlow[entry.Name])
			continue
		}
		lookups.Go(func() {
			defer func() { <-found.slots }()
			ips, err := r.lookup(ctx, entry.Name)
			if err != nil && ctx.Err() != nil {
				found.late(entry.Name, true)
				return
			}
			found.fail(err)
			found.add(entry.Port, ips...)
		})
	}
}

func (r *Resolver) lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	if r.Lookup != nil {
		return r.Lookup(ctx, name)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

func (f *round) add(port uint16, ips ...netip.Addr) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, ip := range ips {
		f.addresses[cluster.Address(netip.AddrPortFrom(ip.Unmap(), port).String())] = true
	}
}

func (f *round) fail(err error) {
	if err == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for problem := range strings.SplitSeq(err.Error(), "\n") {
		f.problems[problem] = true
	}
}

func (f *round) late(name string, hung bool) {
	f.fail(fmt.Errorf("%s was not resolved within discovery.seed_resolver.timeout", name))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.slow[name] = hung
}
