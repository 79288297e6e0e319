// Package eviction is the rule by which the store chooses what to keep. The
// engine applies it to items, and the miss-ratio curve to its models of them.
//
// There are two FIFO queues, as in S3-FIFO. A new key waits in probation, so a
// scan passes through without touching the rest. At the head of either queue a
// key is judged: if it is spared it joins the protected queue, and if not it is
// evicted and its merit is remembered for a while in case it returns.
//
// Merit counts the laps in which a key was used, not its uses, so a burst of
// reads counts once. The more merit, the more idle laps a key is allowed.
package eviction

const (
	// ProbationPercent is the share of memory above which probation is evicted from.
	ProbationPercent = 15
	// GhostsPerKey is how many evicted keys are remembered for each one held.
	GhostsPerKey = 2

	// MeritBits is the width of a merit, and StandingBits that of a Standing.
	MeritBits    = 3
	StandingBits = 2 * MeritBits
	MaxMerit     = 1<<MeritBits - 1
)

// Standing is a key's merit, in the low bits, and the idle laps that it has
// left. A key never seen before has the zero Standing.
type Standing uint8

// Returning is the standing of a key that was evicted lately with some merit.
// The miss counts as a use, and earns it a place in the protected queue.
func Returning(merit uint8) Standing { return standing(min(merit+1, MaxMerit), 0) }

func standing(merit, idleLaps uint8) Standing { return Standing(merit | idleLaps<<MeritBits) }

// Merit is the number of laps in which the key was used, up to MaxMerit.
func (s Standing) Merit() uint8 { return uint8(s) & MaxMerit }

// Judge returns a key's standing for its next lap, and how many laps it has
// earned. With none, it is to be evicted.
func (s Standing) Judge(used, onProbation bool) (next Standing, laps uint8) {
	merit := s.Merit()
	switch {
	case used:
		merit = min(merit+1, MaxMerit)
		laps = merit
	case onProbation:
		laps = merit
	default:
		laps = uint8(s) >> MeritBits
	}
	return standing(merit, max(laps, 1)-1), laps
}

// FromProbation reports which queue to evict from, given the bytes in each.
func FromProbation(probation, protected int64) bool {
	return probation*100 > (probation+protected)*ProbationPercent
}
