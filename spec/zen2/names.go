package zen2

import (
	"fmt"
	"slices"

	"github.com/quorate/quorate/protocol"
)

// ids are the nodes and then the placeholders. The model calls each by its index.
var ids = []protocol.NodeID{"n1", "n2", "n3", "n4", "n5", "p1", "p2"}

// nobody is the index in a field that names no node.
const nobody = 7

func indexOf(id protocol.NodeID) uint8 {
	at := slices.Index(ids, id)
	if at < 0 {
		panic(fmt.Sprintf("the kernel made up the node id %q", id))
	}
	return uint8(at)
}

// mask is a set of indexes.
type mask uint8

func maskOf(set protocol.NodeSet) (m mask) {
	for id := range set.All() {
		m |= 1 << indexOf(id)
	}
	return m
}

var nodeSets = func() (sets [1 << nobody]protocol.NodeSet) {
	for m := range sets {
		var members []protocol.NodeID
		for i, id := range ids {
			if m>>i&1 == 1 {
				members = append(members, id)
			}
		}
		sets[m] = protocol.NewNodeSet(members...)
	}
	return sets
}()

func (m mask) set() protocol.NodeSet { return nodeSets[m] }

// renaming maps each index to another.
type renaming [nobody + 1]uint8

func (r *renaming) mask(m mask) (renamed mask) {
	for i, to := range r {
		renamed |= m >> i & 1 << to
	}
	return renamed
}

// renamings returns those that exchange only nodes that start alike, the
// identity first. Spec: Renamings.
func (b Bounds) renamings() []renaming {
	alike := func(i, j int) bool {
		eligible := b.Nodes - b.Ineligible
		return i < b.listed() == (j < b.listed()) && i < eligible == (j < eligible)
	}
	all := []renaming{{0, 1, 2, 3, 4, 5, 6, nobody}}
	for i := range b.Nodes {
		for _, r := range all {
			for j := range i {
				if swapped := r; alike(i, j) {
					swapped[i], swapped[j] = r[j], r[i]
					all = append(all, swapped)
				}
			}
		}
	}
	return all
}
