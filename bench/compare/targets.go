package main

import (
	"cmp"
	"slices"

	"github.com/quorate/quorate/bench/internal/cores"
	"github.com/quorate/quorate/bench/internal/table"
)

// The names of the cores and products that have targets.
const (
	ours       = "Quorate"
	raft       = "raft"
	etcd       = "etcd"
	openSearch = "OpenSearch"
	tlc        = "TLC"
)

type target struct {
	part, measure string
	unit          table.Unit
	peer          string
	table.Target
}

func (c *comparison) targets() (all []target) {
	for _, shape := range cores.Shapes {
		factor := 2.0
		if shape.Batch > 1 {
			factor = 1.3 // most of a batch's time is the map, which is the same for both
		}
		all = append(all, target{partCore, coreMeasure(shape), table.Seconds, raft, table.Times(factor)})
	}
	return append(all, []target{
		{partWrites, writeRate, table.PerSecond, etcd, table.Times(2)},
		{partWrites, writeP99, table.Seconds, etcd, table.Times(1)},
		{partWrites, writeRate, table.PerSecond, openSearch, table.Times(100)},
		{partLatency, writeP50, table.Seconds, etcd, table.Times(2)},
		{partReads, readRate, table.PerSecond, etcd, table.Times(2)},
		// Twice the better peer is twice each. So a skipped peer cannot pass for a beaten one.
		{partKilled, killedGap, table.Seconds, etcd, table.Times(2)},
		{partKilled, killedGap, table.Seconds, openSearch, table.Times(2)},
		{partFrozen, frozenGap, table.Seconds, etcd, table.Better},
		{partFrozen, falseElections, table.Count, etcd, table.Never},
		{partStopped, stoppedGap + onFollowers, table.Seconds, etcd, table.Times(1)},
		{partStopped, stoppedFailed + onFollowers, table.Count, etcd, table.Never},
		{partStopped, stoppedGap + onAll, table.Seconds, etcd, table.Times(1)},
		{partStopped, stoppedFailed + onAll, table.Count, etcd, table.Never},
		{partStart, coldStart, table.Seconds, etcd, table.Times(2)},
		{partStart, idleMemory, table.Bytes, etcd, table.Times(2)},
		// The floor, and the aim.
		{partChecker, c.checkerMeasure(), table.Seconds, tlc, table.Times(25)},
		{partChecker, c.checkerMeasure(), table.Seconds, tlc, table.Times(100)},
	}...)
}

// best returns a subject's samples. With 64 clients, they are from the placement with its highest rate.
func (c *comparison) best(subject, measure string) table.Samples {
	if rate, placed := map[string]string{writeRate: writeRate, writeP99: writeRate, readRate: readRate}[measure]; placed {
		median := func(p placement) float64 { return c.samples[figure{subject, p.of(rate)}].Median() }
		if slices.ContainsFunc(c.placements(), func(p placement) bool { return len(c.samples[figure{subject, p.of(rate)}]) < c.repeats }) {
			return nil
		}
		measure = slices.MaxFunc(c.placements(), func(a, b placement) int { return cmp.Compare(median(a), median(b)) }).of(measure)
	}
	return c.samples[figure{subject, measure}]
}

func (c *comparison) report() *table.Report {
	report := new(table.Report)
	for _, t := range c.targets() {
		if c.Wants(t.part) {
			report.Compare(table.Comparison{
				Measure: t.measure, Unit: t.unit, Target: t.Target, Runs: c.runs(t.part),
				Ours: c.best(ours, t.measure), Peer: t.peer, Theirs: c.best(t.peer, t.measure), Skipped: c.absent[t.peer],
			})
		}
	}

	note := func(measure string, unit table.Unit, subjects ...string) {
		for _, subject := range subjects {
			report.Note(measure, subject, unit, c.samples[figure{subject, measure}])
		}
	}
	for _, shape := range cores.Shapes {
		note(coreMeasure(shape), table.Seconds, cores.RaftInPlace.Name, cores.Hashicorp.Name)
	}
	for _, rate := range []string{writeRate, readRate} {
		for _, p := range c.placements() {
			note(p.of(rate), table.PerSecond, ours, etcd, openSearch)
		}
	}
	note(writeP50, table.Seconds, openSearch)
	note(coldStart, table.Seconds, openSearch)
	note(idleMemory, table.Bytes, openSearch)
	note(simulatedEvents, table.PerSecond, ours)
	return report
}
