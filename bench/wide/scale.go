package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/quorate/quorate/bench/internal/load"
	"github.com/quorate/quorate/bench/internal/program"
	"github.com/quorate/quorate/bench/internal/table"
	"github.com/quorate/quorate/internal/instant"
	"github.com/quorate/quorate/proptest"
	"github.com/quorate/quorate/protocol/cluster"
	"github.com/quorate/quorate/protocol/codec"
	"github.com/quorate/quorate/protocol/message"
	"github.com/quorate/quorate/statemachine"
)

// size is a simulated cluster.
type size struct{ members, eligible int }

func (s size) String() string { return fmt.Sprintf("%d, %d eligible", s.members, s.eligible) }

// printScale takes times and traffic from the simulator. CPU is taken apart, without the simulator's checks.
func printScale(ctx context.Context, r *program.Run, members, allEligible []int, each time.Duration) {
	var sizes []size
	for _, count := range members {
		sizes = append(sizes, size{count, 3})
	}
	for _, count := range allEligible {
		sizes = append(sizes, size{count, count})
	}
	var rows [][]string
	for _, s := range sizes {
		r.Step(ctx, fmt.Sprint("members: ", s), func() error {
			write, idle, err := s.cpu(ctx, each)
			if err != nil {
				return err
			}
			sim, err := s.simulate()
			if err != nil {
				return err
			}
			seconds := func(d time.Duration) string { return table.Seconds.Format(d.Seconds()) }
			rows = append(rows, []string{
				s.String(), table.Seconds.Format(write), sim.write.String(), table.Seconds.Format(idle), sim.idle.String(),
				seconds(sim.commit), seconds(sim.formed), sim.forming.String(), seconds(sim.nextWrite), seconds(sim.whole), sim.failover.String(),
			})
			return nil
		})
	}
	table.Write(os.Stdout, "Simulated members, on links of 0.3 ms and 1 Gbit/s: CPU, messages and bytes of all together", []string{
		"Members", "Write: CPU", "Traffic", "Idle second: CPU", "Traffic", "Write takes",
		"Forming takes", "Traffic", "Leader killed: next write", "All follow", "Traffic",
	}, rows)
}

// cpu returns the seconds that all nodes spend on a write, and on an idle second.
func (s size) cpu(ctx context.Context, each time.Duration) (write, idle float64, err error) {
	nodes, err := instant.Start(s.eligible, s.members-s.eligible, statemachine.Settings{})
	if err != nil {
		return 0, 0, err
	}
	w, c := newWorkload(variant{keys: listed, valueBytes: load.ValueBytes}, each, "", ""), &core{nodes, nodes.Leader()}
	if write, err = w.write(c).take(ctx); err != nil {
		return 0, 0, err
	}
	idle, err = w.median("", func(context.Context, int, int) error { nodes.Wait(time.Second); return nil }).take(ctx)
	return write, idle, err
}

// traffic counts a message once for each recipient, at its encoded size with no framing.
type traffic struct{ messages, bytes float64 }

func (t traffic) String() string {
	return table.Count.Format(t.messages) + " in " + table.Bytes.Format(t.bytes)
}

type simulation struct {
	forming, write, idle, failover   traffic
	formed, commit, nextWrite, whole time.Duration
}

// meter gathers a cluster's traffic.
type meter struct {
	*proptest.Cluster
	sent traffic
	// ignored kinds do not count.
	ignored proptest.Kinds
	buffer  []byte
}

func (m *meter) observe(_ *proptest.Node, fx *statemachine.Effects) {
	for _, send := range fx.Sends {
		if m.ignored&proptest.KindsOf(send.Envelope.Body.Kind()) != 0 {
			continue
		}
		var err error
		if m.buffer, err = codec.AppendBody(m.buffer[:0], send.Envelope.Body); err != nil {
			m.Fail(proptest.CheckContract, "%v", err)
		}
		m.sent.messages += float64(len(send.To))
		m.sent.bytes += float64(len(send.To) * len(m.buffer))
	}
}

// per returns the traffic since the last call, for each of count things.
func (m *meter) per(count float64) traffic {
	sent := m.sent
	m.sent = traffic{}
	return traffic{sent.messages / count, sent.bytes / count}
}

// until lets time pass in steps, since done may look at every node.
func (m *meter) until(what string, done func() bool) {
	for end := m.Now() + m.SettleBound(); !m.Failed() && !done(); m.Wait(time.Millisecond) {
		if m.Now() > end {
			m.Fail(proptest.CheckProgress, "%s never came: %s", what, m.Unsettled())
		}
	}
}

func (m *meter) settled() bool { return m.Unsettled() == "" }

func (s size) simulate() (sim simulation, err error) {
	result := proptest.Run(proptest.Options{Seed: 1}, func(c *proptest.Cluster) {
		m := &meter{Cluster: c}
		c.Observe(m.observe)
		c.Network.Bandwidth = 125e6
		for i := range s.members {
			n := c.Node(fmt.Sprint("n", i+1))
			n.Eligible, n.Seeds = i < s.eligible, []cluster.Address{"n1", "n2", "n3"}
			if i < 3 {
				n.InitialMasterNodes = []string{"n1", "n2", "n3"}
			}
			n.Start()
		}
		m.until("agreement", m.settled)
		sim.formed, sim.forming = c.Now(), m.per(1)
		if !c.Failed() {
			sim.steady(m)
			sim.failOver(m)
		}
	})
	if result.Failure != nil {
		return sim, result.Failure
	}
	return sim, nil
}

var onePut = cluster.Do(cluster.Put("key-00000000", strings.Repeat("v", load.ValueBytes)))

func (sim *simulation) steady(m *meter) {
	const seconds, writes = 2, 10
	m.Wait(time.Second)
	m.per(1)
	m.Wait(seconds * time.Second)
	sim.idle = m.per(seconds)

	m.ignored = proptest.KindsOf(message.KindHeartbeat, message.KindHeartbeatReply)
	for range writes {
		r := m.Leader().Submit(onePut, 0).Wait()
		if r.Outcome != statemachine.Committed {
			m.Fail(proptest.CheckExpectation, "%v", r)
		}
		sim.commit += (r.Answered - r.Sent) / writes
		m.until("the write", m.settled)
	}
	sim.write, m.ignored = m.per(writes), 0
}

func (sim *simulation) failOver(m *meter) {
	start := m.Now()
	m.Leader().Crash()
	// By then the closed connections are known, so the write waits for the next leader.
	m.Wait(time.Millisecond)
	m.until("a write", func() bool { return m.Running()[0].Submit(onePut, 0).Wait().Outcome == statemachine.Committed })
	sim.nextWrite = m.Now() - start
	m.until("agreement", func() bool { return m.Unsettled(m.Running()...) == "" })
	sim.whole, sim.failover = m.Now()-start, m.per(1)
}
