package proptest

import (
	"errors"
	"time"

	"github.com/quorate/quorate/spec/report"
)

// Condition is how a [Device] behaves.
type Condition uint8

// The conditions.
const (
	Working Condition = iota
	Failing           // each job ends with an error
	Hung              // no job ends
)

// String returns "working", "failing" or "hung".
func (c Condition) String() string { return [...]string{"working", "failing", "hung"}[c] }

// Device does one kind of slow job for a node, one at a time. Its condition
// outlasts the node's restarts.
type Device struct {
	// A job takes from half of Latency to one and a half times it.
	Latency time.Duration
	// Bandwidth, if not 0, is in bytes a second and adds to that.
	Bandwidth int64

	node      *Node
	name      string
	condition Condition
	job       *job
}

type job struct {
	done  func(error)
	stuck bool
}

var errDevice = errors.New("simulated failure")

// Set changes the device's condition. A job that was hung then ends.
func (d *Device) Set(condition Condition) {
	if condition == d.condition {
		return
	}
	d.condition = condition
	kind := report.Fault
	if condition == Working {
		kind = report.Repair
	}
	d.node.cluster.note(d.node, kind, "its %s is %v", d.name, condition)
	if j := d.job; j != nil && j.stuck {
		j.stuck = false
		d.schedule(j, 0)
	}
}

func (d *Device) start(bytes int64, done func(error)) {
	c := d.node.cluster
	if d.job != nil {
		c.abort(CheckContract, "%s gave its %s a second job before the first had ended", d.node, d.name)
	}
	d.job = &job{done: done}
	d.schedule(d.job, d.Latency/2+c.UpTo(d.Latency)+transferTime(bytes, d.Bandwidth))
}

func (d *Device) schedule(j *job, after time.Duration) {
	c := d.node.cluster
	c.lastArrival = max(c.lastArrival, c.now+after)
	c.After(after, func() {
		switch {
		case d.job != j: // the node has crashed
		case d.condition == Hung:
			j.stuck = true
		case d.condition == Failing:
			d.job = nil
			j.done(errDevice)
		default:
			d.job = nil
			j.done(nil)
		}
	})
}

func transferTime(bytes, perSecond int64) time.Duration {
	if perSecond <= 0 {
		return 0
	}
	return time.Duration(float64(bytes) / float64(perSecond) * float64(time.Second))
}
