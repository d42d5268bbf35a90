package cluster

import "time"

// Survey is the leader's view of the members at one moment.
type Survey struct {
	Members []MemberReport `cbor:"1,keyasint,omitempty" json:"members"`
	// Tolerates is how many more voters may fail, whichever they are, before
	// the cluster stops committing.
	Tolerates int `cbor:"2,keyasint,omitempty" json:"tolerates"`
}

// MemberReport is how one member is doing.
type MemberReport struct {
	Member `cbor:"1,keyasint"`
	Leader bool `cbor:"2,keyasint,omitempty" json:"leader"`
	Voter  bool `cbor:"3,keyasint,omitempty" json:"voter"`
	// Live is whether it answers heartbeats.
	Live bool `cbor:"4,keyasint,omitempty" json:"live"`
	// Silence is how long ago it last did.
	Silence time.Duration `cbor:"5,keyasint,omitempty" json:"silence_nanos"`
	// Lag is how many committed versions it had not applied by then.
	Lag uint64 `cbor:"6,keyasint,omitempty" json:"lag"`
	// SafeToStop is whether the cluster still has a quorum without this one node.
	SafeToStop bool `cbor:"7,keyasint,omitempty" json:"safe_to_stop"`
}
