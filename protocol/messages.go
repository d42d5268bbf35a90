package protocol

// StartJoin asks a node to move to Term and give that term's vote to Candidate.
type StartJoin struct {
	Candidate NodeID
	Term      Term
}

// Vote is a node's only vote in Term.
type Vote struct {
	From NodeID `cbor:"1,keyasint,omitempty"`
	To   NodeID `cbor:"2,keyasint,omitempty"`
	Term Term   `cbor:"3,keyasint,omitempty"`
	// Accepted is the voter's freshness when it voted.
	Accepted Stamp `cbor:"4,keyasint"`
	// Eligible is the voter's role. Without it the vote does not count, even
	// if a voting configuration names the voter.
	Eligible bool `cbor:"5,keyasint,omitempty"`
}

// Publish is a state as a leader proposes it and as a node accepts it.
type Publish[V any] struct {
	Stamp
	// Config is the voting configuration from this state on.
	Config NodeSet
	// CommittedConfig is the last configuration known to be committed. It
	// differs from Config only during a reconfiguration.
	CommittedConfig NodeSet
	// Value is the application's. The kernel never looks inside it.
	Value V
}

// Ack says that From has accepted, and stored, the state named by Stamp.
type Ack struct {
	From  NodeID `cbor:"1,keyasint,omitempty"`
	Stamp `cbor:"2,keyasint"`
	// Eligible is as in [Vote].
	Eligible bool `cbor:"3,keyasint,omitempty"`
}

// Commit says that quorums have accepted the state named by Stamp.
type Commit struct {
	Stamp
}
