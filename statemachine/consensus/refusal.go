package consensus

import "fmt"

// Refusal is the guard that made the kernel refuse an action. It is the only
// kind of error that the kernel returns, and the kernel is then unchanged.
type Refusal uint8

// The refusals. Each action's method lists its own, in the order it checks them.
const (
	ErrAlreadyBootstrapped Refusal = iota + 1
	ErrTermNotGreater
	ErrWrongCandidate
	ErrTermMismatch
	ErrTermNotRaised
	ErrFresherTerm
	ErrFresherVersion
	ErrNotBootstrapped
	ErrIneligible
	ErrElectionNotWon
	ErrPreviousNotAccepted
	ErrVersionNotGreater
	ErrReconfigurationInProgress
	ErrNoVoteQuorum
	ErrVersionMismatch
	ErrAcceptedTermMismatch
	ErrPublicationInProgress
)

var reasons = [...]string{
	ErrAlreadyBootstrapped:       "the node already has a voting configuration",
	ErrTermNotGreater:            "the term is not above the node's",
	ErrWrongCandidate:            "the vote is for another candidate",
	ErrTermMismatch:              "the term is not the node's",
	ErrTermNotRaised:             "the node has not raised its term since it started",
	ErrFresherTerm:               "the voter has accepted a state of a later term",
	ErrFresherVersion:            "the voter has accepted a later version",
	ErrNotBootstrapped:           "the node has no voting configuration",
	ErrIneligible:                "the sender is not eligible",
	ErrElectionNotWon:            "the node has not won its term",
	ErrPreviousNotAccepted:       "the leader has not accepted its last publication",
	ErrVersionNotGreater:         "the version is not above the last one",
	ErrReconfigurationInProgress: "the last change of voters is not committed",
	ErrNoVoteQuorum:              "the leader lacks a quorum of votes in the proposed configuration",
	ErrVersionMismatch:           "the version is not the one awaited",
	ErrAcceptedTermMismatch:      "the node has accepted no state of this term",
	ErrPublicationInProgress:     "the leader has already proposed a later version",
}

// Error says which guard refused the action.
func (r Refusal) Error() string {
	if r == 0 || int(r) >= len(reasons) {
		return fmt.Sprintf("unknown refusal %d", uint8(r))
	}
	return reasons[r]
}
