package spec

import (
	"context"
	"unsafe"
)

// worker expands blocks of one level into blocks of the next.
type worker[S, A any] struct {
	*search[S, A]
	out   *block[S, A]
	moves []Move[A]
	found uint64 // new states that the visited set has not counted yet
}

func (w *worker[S, A]) work(ctx context.Context) {
	defer w.finish()
	for in := w.exchange(nil); in != nil; in = w.exchange(in) {
		w.expand(ctx, in)
	}
}

// exchange gives up a finished block for the level's next one, or nil.
func (w *worker[S, A]) exchange(finished *block[S, A]) *block[S, A] {
	w.mu.Lock()
	defer w.mu.Unlock()
	if finished != nil {
		finished.states, finished.trails = finished.states[:0], finished.trails[:0]
		w.spare = append(w.spare, finished)
	}
	if len(w.level) == 0 || w.done.Load() {
		return nil
	}
	in := w.level[0]
	w.level = w.level[1:]
	return in
}

func (w *worker[S, A]) expand(ctx context.Context, in *block[S, A]) {
	w.visited.growing.RLock()
	defer w.visited.growing.RUnlock()
	tried := 0
	for base := 0; base < len(in.states) && w.mayGoOn(ctx); base += batchSize {
		batch := in.states[base:min(base+batchSize, len(in.states))]
		var ends [batchSize]int
		moves := w.moves[:0]
		for i := range batch {
			moves = w.model.Moves(batch[i], moves)
			ends[i] = len(moves)
		}
		for i := range moves {
			w.visited.touch(moves[i].To)
		}
		from := 0
		for i := range moves {
			if !w.isNew(moves[i].To) {
				continue
			}
			for i >= ends[from] {
				from++
			}
			var how *trail[S, A]
			if w.tracing {
				how = &trail[S, A]{previous: in.trails[base+from], action: moves[i].Action}
				w.reserve(uint64(unsafe.Sizeof(*how)))
			}
			w.keep(w.model.Apply(batch[from], moves[i].Action), how)
		}
		w.moves, tried = moves, tried+len(moves)
	}
	w.transitions.Add(uint64(tried))
	w.visited.count.Add(w.found)
	if w.found = 0; w.visited.crowded() {
		w.grow()
	}
}

func (w *worker[S, A]) isNew(f Fingerprint) bool {
	for {
		switch w.visited.insert(f) {
		case added:
			w.found++
			return true
		case known:
			return false
		case shardFull:
			if !w.grow() {
				return false
			}
		}
	}
}

func (w *worker[S, A]) grow() bool {
	seen := w.visited.shardSize
	w.visited.growing.RUnlock()
	defer w.visited.growing.RLock()
	return w.visited.grow(seen, w.reserve)
}

// keep checks a new state and queues it.
func (w *worker[S, A]) keep(state S, how *trail[S, A]) {
	if violation := w.model.Check(state); violation != nil {
		w.mu.Lock()
		if w.violation == nil {
			w.violation, w.guilty = violation, how
			w.done.Store(true)
		}
		w.mu.Unlock()
	}
	if w.out == nil || len(w.out.states) == blockSize {
		w.startBlock()
	}
	w.out.states = append(w.out.states, state)
	if w.tracing {
		w.out.trails = append(w.out.trails, how)
	}
}

func (w *worker[S, A]) startBlock() {
	w.mu.Lock()
	last := len(w.spare) - 1
	if last >= 0 {
		w.out, w.spare = w.spare[last], w.spare[:last]
	} else {
		w.out = &block[S, A]{states: make([]S, 0, blockSize)}
	}
	w.next = append(w.next, w.out)
	w.mu.Unlock()
	if last < 0 {
		w.reserve(blockSize * uint64(unsafe.Sizeof(*new(S))))
	}
}

func (w *worker[S, A]) finish() { w.visited.count.Add(w.found) }
