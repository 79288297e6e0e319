package eviction

import "math"

// These were chosen on public traces, and on synthetic ones of loops, moving
// working sets and reads of the latest keys. Results change little near them.
const (
	minShare = 0.10
	maxShare = 0.95
	// The share is reconsidered this often for each cacheful evicted, and moves
	// by at most a factor of e^step.
	reviews = 4
	step    = 0.2
	// caution tips a tie, as in a scan, towards the protected queue.
	caution = 1.1
	// fullMeritShare is the share up to which merit buys all of its idle laps.
	fullMeritShare = 0.17
	// priorKeys keeps a handful of evictions from counting as a trend.
	priorKeys = 20
)

// tally is the fate of evicted keys: first of those without merit, then with.
type tally [2]struct{ evicted, returned float64 }

// Balance divides a cache between recency and frequency. Whichever kind of key
// is more often missed after its eviction, the new or the proven, was evicted
// too soon, and its queue grows. The zero value is ready to use.
type Balance struct {
	aboveMin float64 // probation's share of memory, less minShare
	recent   tally   // halved at each review
	evicted  float64 // since the last review
}

// FromProbation reports which queue to evict from, given the bytes in each.
func (b *Balance) FromProbation(probation, protected int64) bool {
	return float64(probation) > float64(probation+protected)*b.share()
}

func (b *Balance) share() float64 { return minShare + b.aboveMin }

// Brief takes j's tally, and tells it how things now stand. The cache is in so
// many equal parts, of which j's holds so many keys.
func (b *Balance) Brief(j *Judge, keys int64, parts int) {
	for kind, t := range j.tally {
		b.recent[kind].evicted += t.evicted
		b.recent[kind].returned += t.returned
		b.evicted += t.evicted
	}
	if b.evicted*reviews > float64(keys)*float64(parts) {
		b.review()
	}
	j.tally = tally{}
	j.maxLaps = uint8(min(MaxMerit*fullMeritShare/b.share(), MaxMerit))
	// A burst of readmissions may fill a tenth of the cache.
	j.maxCredit = readmission * int(keys/10+1)
}

func (b *Balance) review() {
	fresh, proven := b.recent[0], b.recent[1]
	overall := (fresh.returned + proven.returned + 1) / (fresh.evicted + proven.evicted + 1)
	freshRate := (fresh.returned + priorKeys*overall) / (fresh.evicted + priorKeys)
	provenRate := (proven.returned + priorKeys*overall) / (proven.evicted + priorKeys) * caution
	share := b.share() * math.Exp(step*(freshRate-provenRate)/(freshRate+provenRate))
	b.aboveMin, b.evicted = min(max(share, minShare), maxShare)-minShare, 0
	for kind := range b.recent {
		b.recent[kind].evicted /= 2
		b.recent[kind].returned /= 2
	}
}
