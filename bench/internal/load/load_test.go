package load

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// fake takes a millisecond of simulated time for a request.
type fake struct {
	values sync.Map
	// forgets acknowledges writes and drops them.
	forgets bool
	// A write that starts from downFrom to downUntil is never answered.
	downFrom, downUntil time.Time
}

func (f *fake) Put(ctx context.Context, key, value string) error {
	if now := time.Now(); !now.Before(f.downFrom) && now.Before(f.downUntil) {
		<-ctx.Done()
		return ctx.Err()
	}
	time.Sleep(time.Millisecond)
	if !f.forgets {
		f.values.Store(key, value)
	}
	return nil
}

func (f *fake) Get(_ context.Context, key string) (string, error) {
	value, _ := f.values.LoadOrStore(key, "")
	return value.(string), nil
}

func TestTheLoopReportsTheRateAndLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, store := NewLedger(10, 16), new(fake)
		r, err := For(t.Context(), 4, time.Second, ledger.Writes(4, store))
		if err := errors.Join(err, ledger.Verify(t.Context(), 4, store)); err != nil || r.Rate() != 4000 || r.Percentile(99) != 0.001 {
			t.Errorf("%v a second, p99 %v s: %v", r.Rate(), r.Percentile(99), err)
		}
	})
}

func TestAStoreCannotWinByFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, ledger, store := t.Context(), NewLedger(10, 16), &fake{forgets: true}
		if err := ledger.Fill(ctx, store); err != nil {
			t.Fatal(err)
		}
		if ledger.Verify(ctx, 1, store) == nil {
			t.Error("lost writes were verified")
		}
		if _, err := For(ctx, 1, time.Second, ledger.Reads(store)); err == nil {
			t.Error("wrong reads were timed")
		}
		if _, err := (Probe{Stores: []Store{store}}).Run(ctx, func() error { return nil }); err == nil {
			t.Error("the probe accepted lost writes")
		}
	})
}

func TestTheProbeFindsAGapToWithinItsResolution(t *testing.T) {
	for _, down := range []time.Duration{0, 7 * time.Millisecond, 1234 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			from := time.Now().Add(margin)
			probe := Probe{Stores: []Store{&fake{downFrom: from, downUntil: from.Add(down)}}, Await: true}
			outage, err := probe.Run(t.Context(), func() error { return nil })
			if err != nil || outage.Gap < down || outage.Gap > down+down/resolution+3*time.Millisecond || (outage.Failed > 0) != (down > 0) {
				t.Errorf("down for %v: %+v, %v", down, outage, err)
			}
		})
	}
}
