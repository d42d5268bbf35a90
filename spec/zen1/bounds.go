package zen1

import (
	"fmt"
	"slices"
	"strings"
)

// Growth is how the operator adds one master-eligible node.
type Growth string

// The orders of adding a node and raising minimum_master_nodes to the new majority.
const (
	NoGrowth   Growth = "none"
	AddFirst   Growth = "add-first"
	RaiseFirst Growth = "raise-first"
)

// The largest bounds that a [State] has room for.
const (
	maxNodes    = 5
	maxRetries  = 3
	maxVersions = 3
)

// Bounds are the constants of tla/Zen1.tla.
type Bounds struct {
	// Nodes is how many master-eligible nodes run at the start.
	Nodes int
	// Minimum is minimum_master_nodes at the start.
	Minimum int
	// Growth says whether a node is added, and how minimum_master_nodes follows.
	Growth Growth
	// Retries is how many election rounds the nodes may begin, in total,
	// beyond the first of each. With none, no node can vote twice.
	Retries int
	// Versions is the highest version.
	Versions int
}

// presets are the sizes that [Preset] accepts, smallest first.
var presets = []string{"small", "medium", "deep"}

// Cases are the situations that [Preset] accepts. The first three end in a
// split brain. The last two are their controls, and are safe.
var Cases = []string{"double-vote", "low-quorum", "added-node", "single-vote", "raised-first"}

// Preset returns the bounds of a case at a size. Only double-vote allows
// retries, so the double vote cannot be what breaks the other cases.
func Preset(name, situation string) (Bounds, error) {
	size := slices.Index(presets, name)
	if size < 0 {
		return Bounds{}, fmt.Errorf("unknown preset %q: choose from %s", name, strings.Join(presets, ", "))
	}
	b := Bounds{Nodes: 3, Minimum: 2, Growth: NoGrowth, Versions: [...]int{2, 3, 3}[size]}
	switch situation {
	case "double-vote":
		b.Retries = size + 1
	case "low-quorum":
		b.Minimum = 1
	case "added-node":
		b.Growth = AddFirst
	case "single-vote":
	case "raised-first":
		b.Growth = RaiseFirst
	default:
		return Bounds{}, fmt.Errorf("unknown case %q: choose from %s", situation, strings.Join(Cases, ", "))
	}
	return b, nil
}

// size counts the nodes, with the one that may be added.
func (b Bounds) size() int {
	if b.Growth == NoGrowth {
		return b.Nodes
	}
	return b.Nodes + 1
}

func (b Bounds) validate() error {
	switch {
	case b.Growth != NoGrowth && b.Growth != AddFirst && b.Growth != RaiseFirst:
		return fmt.Errorf("unknown growth %q: choose from %s, %s, %s", b.Growth, NoGrowth, AddFirst, RaiseFirst)
	case b.Nodes < 1 || b.Nodes > maxNodes || b.size() > maxNodes:
		return fmt.Errorf("the Zen1 model takes 1 to %d nodes, an added one included, not %d", maxNodes, b.size())
	case b.Minimum < 1 || b.Minimum > b.Nodes:
		return fmt.Errorf("minimum_master_nodes must be from 1 to the %d nodes, not %d", b.Nodes, b.Minimum)
	case b.Retries < 0 || b.Retries > maxRetries:
		return fmt.Errorf("the Zen1 model takes 0 to %d retries, not %d", maxRetries, b.Retries)
	case b.Versions < 1 || b.Versions > maxVersions:
		return fmt.Errorf("the Zen1 model takes 1 to %d versions, not %d", maxVersions, b.Versions)
	}
	return nil
}

// String lists the bounds for a title.
func (b Bounds) String() string {
	text := fmt.Sprintf("nodes %d, minimum_master_nodes %d, retries %d, versions %d", b.Nodes, b.Minimum, b.Retries, b.Versions)
	if b.Growth != NoGrowth {
		text += ", one more node " + string(b.Growth)
	}
	return text
}

// Config returns the TLC configuration of tla/Zen1.tla for these bounds.
func (b Bounds) Config() string {
	return fmt.Sprintf(`SPECIFICATION Spec
CONSTANTS
  n1 = n1  n2 = n2  n3 = n3  n4 = n4  n5 = n5
  Nodes = %d
  Minimum = %d
  Growth = %q
  MaxRetries = %d
  MaxVersion = %d
CHECK_DEADLOCK FALSE
INVARIANT %s
`, b.Nodes, b.Minimum, b.Growth, b.Retries, b.Versions, NoSplitBrain)
}
