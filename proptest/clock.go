package proptest

import (
	"time"

	"github.com/quorate/quorate/statemachine"
)

// trueRate is the rate of a clock that keeps time. Whole numbers give the same
// run on every processor.
const trueRate = 256

// clock is a node's own monotonic clock, which read base at the cluster's time since.
type clock struct {
	base, since time.Duration
	rate        time.Duration
}

func (k clock) at(now time.Duration) time.Duration {
	passed := now - k.since
	return k.base + passed/trueRate*k.rate + passed%trueRate*k.rate/trueRate
}

// when returns the cluster's time at which the clock first reads local or more.
func (k clock) when(local time.Duration) time.Duration {
	ahead := local - k.base
	switch {
	case ahead <= 0:
		return k.since
	case k.rate == 0 || ahead/k.rate > statemachine.Never/(2*trueRate):
		return statemachine.Never
	}
	return k.since + ahead/k.rate*trueRate + (ahead%k.rate*trueRate+k.rate-1)/k.rate
}
