package zen2

import "sync/atomic"

// The tables here are read without a lock, and written under the model's.

// pool numbers things from 1, so that 0 can mean none.
type pool[T any] struct{ items atomic.Pointer[[]*T] }

func (p *pool[T]) get(id uint32) *T { return (*p.items.Load())[id] }

func (p *pool[T]) add(item *T) uint32 {
	items := []*T{nil}
	if held := p.items.Load(); held != nil {
		items = *held
	}
	items = append(items, item)
	p.items.Store(&items)
	return uint32(len(items) - 1)
}

// memo remembers a function of two ids, the first of which is not 0.
type memo struct {
	slots atomic.Pointer[[]memoSlot]
	count int
	bytes *atomic.Uint64 // counts its growth
}

type memoSlot struct {
	key   atomic.Uint64
	value uint64
}

func pair(a, b uint32) uint64 { return uint64(a)<<32 | uint64(b) }

// probe returns the slot that holds key, or else the empty one where it belongs.
func probe(slots []memoSlot, key uint64) (slot *memoSlot, found bool) {
	for at := key * 0x9e3779b97f4a7c15 >> 32; ; at++ {
		slot = &slots[at&uint64(len(slots)-1)]
		if held := slot.key.Load(); held == key || held == 0 {
			return slot, held == key
		}
	}
}

func (m *memo) init(bytes *atomic.Uint64) {
	m.slots.Store(new(make([]memoSlot, 1024)))
	m.bytes = bytes
}

func (m *memo) get(key uint64) (value uint64, found bool) {
	if slot, found := probe(*m.slots.Load(), key); found {
		return slot.value, true
	}
	return 0, false
}

// put adds a key that is not there yet.
func (m *memo) put(key, value uint64) {
	store := func(slots []memoSlot, key, value uint64) {
		slot, _ := probe(slots, key)
		slot.value = value
		slot.key.Store(key)
	}
	slots := *m.slots.Load()
	store(slots, key, value)
	if m.count++; m.count*2 > len(slots) {
		larger := make([]memoSlot, 2*len(slots))
		for i := range slots {
			if key := slots[i].key.Load(); key != 0 {
				store(larger, key, slots[i].value)
			}
		}
		m.slots.Store(&larger)
		m.bytes.Add(uint64(len(slots)) * 16)
	}
}
