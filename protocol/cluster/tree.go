package cluster

import (
	"slices"
	"strings"
)

// The map is a persistent B+ tree. Every node of the cluster copies one path of
// it for each update, which is most of what an update costs. So a branch is one
// small allocation, and leaves its keys to an index that it shares
// with its copies for as long as only values change.

const fanout = 16

// branch has either children or entries. All entries are at one depth.
type branch struct {
	// generation is that of the edit which made the branch. Only that edit may change it.
	generation uint64
	*index
	children *[fanout]*branch
	entries  *[fanout]*Entry
}

// slot is a child or an entry.
type slot struct {
	child *branch
	entry *Entry
}

// key returns one that is above all in earlier slots, and not above any in s.
func (s slot) key() string {
	if s.child != nil {
		return s.child.least
	}
	return s.entry.Key
}

func (b *branch) slot(at int) slot {
	if b.children != nil {
		return slot{child: b.children[at]}
	}
	return slot{entry: b.entries[at]}
}

func (b *branch) appendSlots(slots []slot) []slot {
	for at := range int(b.count) {
		slots = append(slots, b.slot(at))
	}
	return slots
}

// withRoom allocates a branch together with a copy of its slots.
func withRoom[T Entry | branch](slots *[fanout]*T) (*branch, *[fanout]*T) {
	both := &struct {
		branch
		slots [fanout]*T
	}{slots: *slots}
	return &both.branch, &both.slots
}

// editable returns b itself if this edit made it, or else a copy.
func (b *branch) editable(generation uint64) (own *branch) {
	switch {
	case b.generation == generation:
		return b
	case b.children != nil:
		made, children := withRoom(b.children)
		own, made.children = made, children
	default:
		made, entries := withRoom(b.entries)
		own, made.entries = made, entries
	}
	own.generation, own.index = generation, b.index
	return own
}

// newBranch returns a branch of these slots. There must be some.
func newBranch(generation uint64, slots ...slot) *branch {
	blank := branch{generation: generation - 1, entries: new([fanout]*Entry)}
	if slots[0].child != nil {
		blank.children, blank.entries = new([fanout]*branch), nil
	}
	b := blank.editable(generation)
	b.fill(slots)
	return b
}

// fill replaces the slots of a branch that the current edit made.
func (b *branch) fill(slots []slot) {
	for at := range fanout {
		var s slot
		if at < len(slots) {
			s = slots[at]
		}
		if b.children != nil {
			b.children[at] = s.child
		} else {
			b.entries[at] = s.entry
		}
	}
	least := slots[0].key()
	if b.index != nil {
		least = min(least, b.least)
	}
	b.index = newIndex(least, slots)
}

// insert adds a slot to a branch that the current edit made, unless it is full or needs a new index.
func (b *branch) insert(at int, s slot) bool {
	rest, within := strings.CutPrefix(s.key(), b.least[:b.shared])
	if !within || at == 0 || b.children != nil && b.children[0].least < b.least {
		return false
	}
	if b.children != nil {
		_ = slices.Insert(b.children[:b.count], at, s.child)
	} else {
		_ = slices.Insert(b.entries[:b.count], at, s.entry)
	}
	b.index = new(*b.index)
	_ = slices.Insert(b.heads[:b.count-1], at-1, head(rest))
	b.count++
	return true
}

// delete removes a slot from a branch that the current edit made. It must have another.
func (b *branch) delete(at int) {
	if b.children != nil {
		_ = slices.Delete(b.children[:b.count], at, at+1)
	} else {
		_ = slices.Delete(b.entries[:b.count], at, at+1)
	}
	b.index = new(*b.index)
	b.count--
	_ = slices.Delete(b.heads[:b.count], max(at-1, 0), max(at, 1))
}

// get returns the entry for key beneath b, or nil.
func (b *branch) get(key string) *Entry {
	if b == nil {
		return nil
	}
	for b.children != nil {
		b = b.children[b.find(key)]
	}
	if e := b.entries[b.find(key)]; e.Key == key {
		return e
	}
	return nil
}

// put stores e beneath b. It returns what replaces b, which is two branches if
// one cannot hold it all, and any entry that e displaced.
func (b *branch) put(generation uint64, e *Entry) (left, right *branch, displaced *Entry) {
	// The index is often not in the cache, and is fetched while the copy is made.
	full, left := b.count == fanout, b.editable(generation)
	at := b.find(e.Key)
	extra := slot{entry: e}
	switch {
	case b.children != nil:
		child, sibling, displaced := b.children[at].put(generation, e)
		left.children[at] = child
		if sibling == nil && (at > 0 || b.least <= child.least) {
			return left, nil, displaced
		}
		extra, at = slot{child: sibling}, at+1
	case b.entries[at].Key == e.Key:
		displaced, left.entries[at] = b.entries[at], e
		return left, nil, displaced
	case b.entries[at].Key < e.Key:
		at++
	}
	if extra != (slot{}) && !full && left.insert(at, extra) {
		return left, nil, nil
	}
	slots := left.appendSlots(make([]slot, 0, fanout+1))
	if extra != (slot{}) {
		slots = slices.Insert(slots, at, extra)
	}
	if len(slots) > fanout {
		keep := len(slots) / 2
		if at == fanout {
			keep = fanout - 1 // keys that arrive in order, as a whole state's do, leave full branches
		}
		right, slots = newBranch(generation, slots[keep:]...), slots[:keep]
	}
	left.fill(slots)
	return left, right, nil
}

// remove returns what replaces b once key, which must be beneath it, is gone: nil if nothing is left.
func (b *branch) remove(generation uint64, key string) *branch {
	at, own := b.find(key), b.editable(generation)
	var child *branch
	if own.children != nil {
		child = own.children[at].remove(generation, key)
		own.children[at] = child
	}
	switch {
	case child == nil && own.count == 1:
		return nil
	case child == nil:
		own.delete(at)
	}
	// Merging thin neighbours keeps the tree's size in proportion to its entries.
	thin := own.children != nil && (child == nil || child.count < fanout*3/4)
	for i := min(at+1, int(own.count)-1); thin && i >= max(at, 1); i-- {
		if first, second := own.children[i-1], own.children[i]; first.count+second.count <= fanout*3/4 {
			own.children[i-1] = first.editable(generation)
			own.children[i-1].fill(second.appendSlots(first.appendSlots(make([]slot, 0, fanout))))
			own.delete(i)
		}
	}
	return own
}

// ascend yields the entries beneath b from start on, and reports whether yield wants more.
func (b *branch) ascend(start string, yield func(Entry) bool) bool {
	for at := b.find(start); at < int(b.count); at++ {
		if b.children != nil {
			if !b.children[at].ascend(start, yield) {
				return false
			}
		} else if e := b.entries[at]; e.Key >= start && !yield(*e) {
			return false
		}
		start = ""
	}
	return true
}
