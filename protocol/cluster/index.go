package cluster

import "strings"

// index lets a search pass through a branch without visiting its slots, each of
// which would be a cache miss. It never changes once a branch is shared.
type index struct {
	// least is the least key that the branch has held. It does not rise, so a
	// deletion leaves the indexes above alone. The keys of all slots but the
	// first start with least[:shared].
	least         string
	shared, count uint16
	// heads has what follows in each of those keys.
	heads [fanout - 1]uint32
}

func newIndex(least string, slots []slot) *index {
	x := &index{least: least, count: uint16(len(slots))}
	last := slots[len(slots)-1].key()
	for int(x.shared) < min(len(x.least), len(last), MaxKeyBytes) && x.least[x.shared] == last[x.shared] {
		x.shared++
	}
	for i, s := range slots[1:] {
		x.heads[i] = head(s.key()[x.shared:])
	}
	return x
}

// head returns four bytes of text, padded with zeros. Unequal heads are in the order of their texts.
func head(text string) (h uint32) {
	if len(text) >= 4 {
		return uint32(text[0])<<24 | uint32(text[1])<<16 | uint32(text[2])<<8 | uint32(text[3])
	}
	for i := range len(text) {
		h |= uint32(text[i]) << (24 - 8*i)
	}
	return h
}

// find returns the only slot that can hold key.
func (b *branch) find(key string) (at int) {
	x := b.index
	rest, within := strings.CutPrefix(key, x.least[:x.shared])
	switch {
	case within:
	case key < x.least:
		return 0
	default:
		return int(x.count) - 1
	}
	h := head(rest)
	for _, other := range x.heads[:x.count-1] {
		at += int((uint64(other) - uint64(h) - 1) >> 63) // other <= h, with no branch to mispredict
	}
	for at > 0 && x.heads[at-1] == h && b.slot(at).key() > key {
		at--
	}
	return at
}
