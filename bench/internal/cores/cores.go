// Package cores drives consensus libraries with no network and no disk. Start
// with [Core.Start].
package cores

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/quorate/quorate/bench/internal/load"
	"github.com/quorate/quorate/internal/instant"
)

// driver is a formed cluster of one library.
type driver interface {
	// commit puts each key in a transaction of its own, all in one batch.
	commit(keys []string, value string) error
	// drain returns once every node has applied every commit.
	drain() error
	get(node int, key string) string
	close()
}

// synchronous is a driver on one goroutine, whose commit returns only when every node has applied it.
type synchronous struct{}

func (synchronous) drain() error { return nil }
func (synchronous) close()       {}

// Core is a library, and a way to use it.
type Core struct {
	Name  string
	start func(voters, others int) (driver, error)
}

// The cores.
var (
	Quorate     = Core{"Quorate", startQuorate}
	Raft        = Core{"raft", raftWith(func() store { return new(snapshots) })}
	RaftInPlace = Core{"raft, map changed in place", raftWith(func() store { return inPlace{} })}
	Hashicorp   = Core{"hashicorp/raft, map changed in place", startHashicorp}

	All = []Core{Quorate, Raft, RaftInPlace, Hashicorp}
)

// Shape is a cluster, and how many writes it is given at once.
type Shape struct{ Voters, Others, Batch int }

// Shapes are those with a target.
var Shapes = []Shape{{3, 0, 1}, {5, 0, 1}, {3, 100, 1}, {3, 0, 64}}

// String names the shape in a benchmark or a table.
func (s Shape) String() string {
	text := fmt.Sprint(s.Voters, " voters")
	if s.Others > 0 {
		text += fmt.Sprint(" + ", s.Others, " others")
	}
	if s.Batch > 1 {
		text += fmt.Sprint(", batches of ", s.Batch)
	}
	return text
}

// Cluster writes its keys in turn, with a new value on each pass.
type Cluster struct {
	driver       driver
	shape        Shape
	keys         []string
	passes, next int
	value        string
}

// Start returns a cluster in which each of so many keys has been written.
func (core Core) Start(shape Shape, keyCount int) (*Cluster, error) {
	d, err := core.start(shape.Voters, shape.Others)
	if err != nil {
		return nil, err
	}
	c := &Cluster{driver: d, shape: shape, keys: instant.Keys(keyCount - keyCount%shape.Batch), value: valueOf(0)}
	for c.passes == 0 && err == nil {
		err = c.write(min(1000, len(c.keys)-c.next))
	}
	if err == nil {
		err = d.drain()
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return c, nil
}

func valueOf(pass int) string {
	serial := strconv.Itoa(pass)
	return serial + strings.Repeat("v", load.ValueBytes-len(serial))
}

// Write commits one batch.
func (c *Cluster) Write() error { return c.write(c.shape.Batch) }

func (c *Cluster) write(count int) error {
	err := c.driver.commit(c.keys[c.next:c.next+count], c.value)
	if c.next += count; c.next == len(c.keys) {
		c.passes, c.next, c.value = c.passes+1, 0, valueOf(c.passes+1)
	}
	return err
}

// Finish stops the cluster, and fails unless every node holds the latest writes.
func (c *Cluster) Finish() error {
	defer c.driver.close()
	if err := c.driver.drain(); err != nil {
		return err
	}
	earlier := valueOf(c.passes - 1)
	for node := range c.shape.Voters + c.shape.Others {
		for i, key := range c.keys {
			want := c.value
			if i >= c.next {
				want = earlier
			}
			if got := c.driver.get(node, key); got != want {
				return fmt.Errorf("node %d holds %.20q under %s, not %.20q", node+1, got, key, want)
			}
		}
	}
	return nil
}

// Time returns the seconds for a write on a new cluster, as the mean over about d.
func (core Core) Time(shape Shape, d time.Duration) (float64, error) {
	c, err := core.Start(shape, load.Keys)
	if err != nil {
		return 0, err
	}
	// The last core's garbage must not be collected in this one's time.
	runtime.GC()
	// The heap then grows to its working size, and each new page costs a fault.
	_, err = c.timeWrites(d / 2)
	var seconds float64
	if err == nil {
		seconds, err = c.timeWrites(d)
	}
	return seconds, errors.Join(err, c.Finish())
}

func (c *Cluster) timeWrites(d time.Duration) (seconds float64, err error) {
	const betweenClockReadings = 16
	batches, start := 0, time.Now()
	for ; err == nil && (batches == 0 || batches%betweenClockReadings != 0 || time.Since(start) < d); batches++ {
		err = c.Write()
	}
	if err == nil {
		err = c.driver.drain()
	}
	return time.Since(start).Seconds() / float64(batches*c.shape.Batch), err
}
