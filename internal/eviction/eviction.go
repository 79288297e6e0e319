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
//
// How much room probation gets, and how much merit is worth, follow the traffic:
// see [Balance].
package eviction

const (
	// GhostsPerKey is how many evicted keys are remembered for each one held.
	GhostsPerKey = 2

	// MeritBits is the width of a merit, and StandingBits that of a Standing.
	MeritBits    = 3
	StandingBits = 2 * MeritBits
	MaxMerit     = 1<<MeritBits - 1

	// One in readmission of the keys that leave probation may be spared only
	// because it has returned. In a loop over more keys than fit, all return,
	// and sparing all would push each out just before it is needed.
	readmission = 4
)

// Standing is a key's merit, in the low bits, and the laps since it was last
// used. A key never seen before has the zero Standing.
type Standing uint8

// Returning is the standing of a key that was evicted lately with some merit.
// The miss counts as a use.
func Returning(merit uint8) Standing { return Standing(merit).Used() }

// Used is the standing after a lap in which the key was used.
func (s Standing) Used() Standing { return Standing(min(s.Merit()+1, MaxMerit)) }

// Merit is the number of laps in which the key was used, up to MaxMerit.
func (s Standing) Merit() uint8 { return uint8(s) & MaxMerit }

func (s Standing) idleLaps() uint8 { return uint8(s) >> MeritBits }

// A Judge decides on the keys of one part of a cache, and tallies what becomes
// of those that go. It must be briefed by a Balance now and then.
type Judge struct {
	maxLaps           uint8
	credit, maxCredit int // towards readmissions
	tally             tally
}

// Verdict returns a key's standing for its next lap, and how many laps it has
// earned. With none, it is to be evicted.
func (j *Judge) Verdict(s Standing, used, onProbation bool) (next Standing, laps uint8) {
	if onProbation {
		j.credit = min(j.credit+1, j.maxCredit)
	}
	switch {
	case used:
		s = s.Used()
	case !onProbation:
		s = Standing(s.Merit() | min(s.idleLaps()+1, MaxMerit)<<MeritBits)
	case s.Merit() == 0 || j.credit < readmission:
		return s, 0
	default:
		j.credit -= readmission
	}
	allowed := min(s.Merit(), j.maxLaps)
	return s, allowed - min(s.idleLaps(), allowed)
}

// Evicted counts a key that has gone, and would be recognised if it returned.
func (j *Judge) Evicted(merit uint8) { j.tally[min(merit, 1)].evicted++ }

// Returned counts such a key that was soon wanted again.
func (j *Judge) Returned(merit uint8) { j.tally[min(merit, 1)].returned++ }
