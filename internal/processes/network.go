package processes

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"

	"github.com/quorate/quorate/node/transport"
)

// Cut is a way for a link to fail.
type Cut uint8

// The ways.
const (
	// Stall holds all bytes until the link heals, as lost packets do. Old
	// messages then arrive late.
	Stall Cut = iota + 1
	// Reset closes each connection that is used, and loses what it carried.
	Reset
)

// link is one direction between two nodes. A connection carries messages only
// from the node that dialled it.
type link struct{ from, to string }

// network is the proxies, one before each node.
type network struct {
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	cuts    map[link]Cut
}

func newNetwork() *network {
	w := &network{cuts: map[link]Cut{}}
	w.changed = sync.NewCond(&w.mu)
	w.life, w.end = context.WithCancel(context.Background())
	return w
}

// Cut stops messages from some nodes to others, in that direction only. The
// cluster must be [Options.Proxied].
func (c *Cluster) Cut(how Cut, from, to []*Node) {
	c.network.change(func(cuts map[link]Cut) {
		for _, a := range from {
			for _, b := range to {
				cuts[link{a.Name, b.Name}] = how
			}
		}
	})
}

// Heal undoes every cut.
func (c *Cluster) Heal() { c.network.heal() }

func (w *network) heal() { w.change(func(cuts map[link]Cut) { clear(cuts) }) }

func (w *network) change(edit func(map[link]Cut)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(w.cuts)
	w.changed.Broadcast()
}

// passes waits out a stall, and reports whether the link then carries bytes.
func (w *network) passes(l link) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.cuts[l] == Stall {
		w.changed.Wait()
	}
	return w.cuts[l] != Reset
}

func (w *network) close() {
	w.end()
	w.heal()
	w.workers.Wait()
}

// hold closes c when the network does, or when the result is called.
func (w *network) hold(c io.Closer) (release func()) {
	stop := context.AfterFunc(w.life, func() { _ = c.Close() })
	return func() { stop(); _ = c.Close() }
}

func (w *network) proxy(to *Node) (port int, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	w.workers.Go(func() {
		defer w.hold(listener)()
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			w.workers.Go(func() { w.relay(caller, to) })
		}
	})
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (w *network) relay(caller net.Conn, to *Node) {
	defer w.hold(caller)()
	var start bytes.Buffer
	hello, err := transport.PeekHello(io.TeeReader(caller, &start))
	l := link{hello.Name, to.Name}
	if err != nil || !w.passes(l) {
		return
	}
	p := to.running.Load()
	if p == nil {
		return
	}
	callee, err := new(net.Dialer).DialContext(w.life, "tcp", p.transport)
	if err != nil {
		return
	}
	defer w.hold(callee)()
	w.workers.Go(func() {
		w.pump(l, caller, callee)
		_ = caller.Close()
	})
	w.pump(l, callee, io.MultiReader(&start, caller))
}

// pump holds back the end of a connection too, since a stalled link carries no news.
func (w *network) pump(l link, to io.Writer, from io.Reader) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if !w.passes(l) {
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
