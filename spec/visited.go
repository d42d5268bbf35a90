package spec

import (
	"sync"
	"sync/atomic"
)

const (
	// A fingerprint's shard is known from where it lies, so these bits add to
	// the 64 that are stored and cost no memory.
	shardBits = 12
	shards    = 1 << shardBits

	firstShardSize = 16
	maxLoadPercent = 80
)

// visited is a set of fingerprints: open addressing in equal shards of one
// array. Many goroutines insert at once, each holding growing for reading.
type visited struct {
	growing   sync.RWMutex
	slots     []uint64
	shardSize uint64
	count     atomic.Uint64
}

type insertion uint8

const (
	known insertion = iota
	added
	shardFull
)

func newVisited() *visited {
	return &visited{slots: make([]uint64, shards*firstShardSize), shardSize: firstShardSize}
}

// home spreads keys even if they are the least of several hashes.
func home(key, shardSize uint64) uint64 { return scale(key*0x9e3779b97f4a7c15, shardSize) }

// touch loads f's slot. A run of these overlaps the cache misses that a run of
// insertions would take one at a time.
func (v *visited) touch(f Fingerprint) {
	atomic.LoadUint64(&v.slots[f.Lo%shards*v.shardSize+home(max(f.Hi, 1), v.shardSize)])
}

// insert adds f. The caller adds its successes to count.
func (v *visited) insert(f Fingerprint) insertion {
	key := max(f.Hi, 1) // zero marks an empty slot
	shard := v.slots[f.Lo%shards*v.shardSize:][:v.shardSize]
	at := home(key, v.shardSize)
	for range shard {
		held := atomic.LoadUint64(&shard[at])
		if held == 0 {
			if atomic.CompareAndSwapUint64(&shard[at], 0, key) {
				return added
			}
			held = atomic.LoadUint64(&shard[at])
		}
		if held == key {
			return known
		}
		if at++; at == v.shardSize {
			at = 0
		}
	}
	return shardFull
}

func (v *visited) crowded() bool { return v.count.Load()*100 > uint64(len(v.slots))*maxLoadPercent }

// grow enlarges the set, unless another goroutine has since the caller saw
// shards of size seen. It reports false if reserve refuses the extra bytes.
func (v *visited) grow(seen uint64, reserve func(bytes uint64) bool) bool {
	v.growing.Lock()
	defer v.growing.Unlock()
	if v.shardSize != seen {
		return true
	}
	size := seen * 2
	if seen*shards >= 1<<25 {
		size = seen + seen/2 // from here on memory matters more than copying
	}
	if !reserve((size - seen) * shards * 8) {
		return false
	}
	slots := make([]uint64, size*shards)
	preferHugePages(slots)
	for s := range uint64(shards) {
		from, to := v.slots[s*seen:][:seen], slots[s*size:][:size]
		for _, key := range from {
			if key == 0 {
				continue
			}
			at := home(key, size)
			for to[at] != 0 {
				if at++; at == size {
					at = 0
				}
			}
			to[at] = key
		}
		// The old and the new array are never both resident in full.
		const together = 64
		if (s+1)%together == 0 {
			discardPages(v.slots[(s+1-together)*seen : (s+1)*seen])
		}
	}
	v.slots, v.shardSize = slots, size
	return true
}
