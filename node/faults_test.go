package node_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quorate/quorate/node/storage"
)

// A network gives nodes addresses that outlive their listeners, and can swallow
// their traffic. It dials only the loopback listeners that were routed in it.
type network struct {
	mu         sync.Mutex
	routes     map[string]string
	silent     map[string]bool
	undialable sync.Map
	// delay, if set, is called before each write to a connection.
	delay func(from, to string, bytes int)
}

func address(number int) string { return fmt.Sprint("127.0.0.1:", number) }

// route sends connections for an address to a listener, or refuses them if it is "".
func (w *network) route(address, listener string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.routes[address] = listener
}

// silence makes all traffic to and from an address vanish, closes included.
func (w *network) silence(address string, on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.silent[address] = on
}

// setUndialable makes new connections to an address hang, and leaves open ones alone.
func (w *network) setUndialable(address string) { w.undialable.Store(address, true) }

func (w *network) setDelay(delay func(from, to string, bytes int)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.delay = delay
}

func (w *network) path(from, to string) (listener string, silent bool, delay func(string, string, int)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.routes[to], w.silent[from] || w.silent[to], w.delay
}

func (w *network) dialer(from string) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, to string) (net.Conn, error) {
		listener, silent, _ := w.path(from, to)
		switch _, undialable := w.undialable.Load(to); {
		case silent || undialable:
			<-ctx.Done()
			return nil, ctx.Err()
		case listener == "":
			return nil, errors.New("connection refused")
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", listener)
		if err != nil {
			return nil, err
		}
		return &lossyConn{Conn: conn, network: w, from: from, to: to}, nil
	}
}

type lossyConn struct {
	net.Conn
	network  *network
	from, to string
}

func (c *lossyConn) Write(data []byte) (int, error) {
	_, silent, delay := c.network.path(c.from, c.to)
	if silent {
		return len(data), nil
	}
	if delay != nil {
		delay(c.from, c.to, len(data))
	}
	return c.Conn.Write(data)
}

func (c *lossyConn) Read(into []byte) (int, error) {
	for {
		n, err := c.Conn.Read(into)
		_, silent, _ := c.network.path(c.from, c.to)
		switch {
		case !silent || errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case err != nil:
			// The peer's close is swallowed too, so this end can only time out.
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// A disk is the real file system, with a fault that each write or sync runs first.
type disk struct {
	storage.OS
	fault atomic.Pointer[func(op string) error]
}

type diskFile struct {
	storage.File
	disk *disk
}

func (d *disk) setFault(fault func(op string) error) { d.fault.Store(&fault) }

func (d *disk) run(op string) error {
	if fault := d.fault.Load(); fault != nil && *fault != nil {
		return (*fault)(op)
	}
	return nil
}

func (d *disk) OpenFile(path string, flag int) (storage.File, error) {
	f, err := d.OS.OpenFile(path, flag)
	return diskFile{f, d}, err
}

func (f diskFile) WriteAt(data []byte, at int64) (int, error) {
	if err := f.disk.run("write"); err != nil {
		return 0, err
	}
	return f.File.WriteAt(data, at)
}

func (f diskFile) Sync() error {
	if err := f.disk.run("sync"); err != nil {
		return err
	}
	return f.File.Sync()
}

// A gate holds all who pass it until it is opened.
type gate struct {
	reached, opened chan struct{}
	reach, open     func()
}

// newGate returns a gate that opens, at the latest, when the test ends.
func newGate(t testing.TB) *gate {
	g := &gate{reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	context.AfterFunc(t.Context(), g.open)
	return g
}

func (g *gate) pass() {
	g.reach()
	<-g.opened
}
