package resp

import (
	"math"
	"slices"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/store/collection"
	"github.com/tandemcache/tandem/store/engine"
)

const errNumKeys = replyError("ERR numkeys should be greater than 0")

// countedKeys declares keys from position first on, which follow their number.
func countedKeys(first int, access auth.Access) keyRange {
	return keyRange{first: first, step: 1, counted: true, access: access}
}

type setOperation uint8

const (
	intersection setOperation = iota
	union
	difference
)

// aggregation is how a member's scores in several operands make one.
type aggregation uint8

const (
	sumScores aggregation = iota
	minScore
	maxScore
	sumWeights
)

// operands is the inputs of an operation on sets, or on sorted sets, to which
// a set is a sorted set whose scores are all 1.
type operands struct {
	kind      engine.Kind // of the result
	inputs    []operand
	aggregate aggregation
}

type operand struct {
	collection.Collection
	weight float64
}

func (c *conn) operands(keys []engine.Key, kind engine.Kind) (operands, error) {
	o := operands{kind: kind, inputs: make([]operand, len(keys))}
	for i, k := range keys {
		o.inputs[i].weight = 1
		it, exists := c.read(k)
		if !exists {
			continue
		}
		if it.Kind() != kind && it.Kind() != engine.KindSet {
			return o, errWrongType
		}
		o.inputs[i].Collection = collection.Of(it)
	}
	return o, nil
}

// score returns what an entry of an input contributes.
func (o *operands) score(input *operand, e collection.Entry) float64 {
	if e.Order == 0 || o.aggregate == sumWeights {
		return input.weight
	}
	return float64(input.weight * e.Score()) // the conversion forbids fusing this with a sum
}

func (o *operands) merge(total, score float64) float64 {
	switch {
	case o.aggregate == sumScores || o.aggregate == sumWeights:
		return zeroIfNaN(total + score)
	case o.aggregate == minScore && score < total, o.aggregate == maxScore && score > total:
		return score
	}
	return total
}

func zeroIfNaN(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return f
}

// result returns an entry of the result.
func (o *operands) result(member []byte, score float64) collection.Entry {
	if o.kind == engine.KindSet {
		return collection.Entry{Key: member}
	}
	return collection.Entry{Key: member, Order: collection.ScoreOrder(score)}
}

// smallestFirst also fixes the order in which scores are added up, as Redis has it.
func (o *operands) smallestFirst() {
	slices.SortStableFunc(o.inputs, func(a, b operand) int { return a.Len() - b.Len() })
}

func (o *operands) intersect(yield func(collection.Entry) bool) {
	o.smallestFirst()
members:
	for e := range o.inputs[0].All() {
		total := zeroIfNaN(o.score(&o.inputs[0], e))
		for i := 1; i < len(o.inputs); i++ {
			other, found := o.inputs[i].Get(e.Key)
			if !found {
				continue members
			}
			total = o.merge(total, o.score(&o.inputs[i], other))
		}
		if !yield(o.result(e.Key, total)) {
			return
		}
	}
}

func (o *operands) unite(into *collection.Editor) {
	scored := o.kind == engine.KindSortedSet
	if scored {
		o.smallestFirst()
	}
	for i := range o.inputs {
		for e := range o.inputs[i].All() {
			score := zeroIfNaN(o.score(&o.inputs[i], e))
			if scored && i > 0 {
				if earlier, found := into.Get(e.Key); found {
					score = o.merge(earlier.Score(), score)
				}
			}
			into.Put(o.result(e.Key, score))
		}
	}
}

func (o *operands) subtract(into *collection.Editor) {
	// Each other input costs whichever is less: looking the first's members up
	// in it, or removing its own from the result.
	first := &o.inputs[0]
	var large, small []*operand
	for i := 1; i < len(o.inputs); i++ {
		if other := &o.inputs[i]; other.Len() > first.Len()/4 {
			large = append(large, other)
		} else {
			small = append(small, other)
		}
	}
	for e := range first.All() {
		if !slices.ContainsFunc(large, func(other *operand) bool { return other.Has(e.Key) }) {
			into.Put(o.result(e.Key, o.score(first, e)))
		}
	}
	for _, other := range small {
		for e := range other.All() {
			into.Remove(e.Key)
		}
	}
}

// combine fills an empty collection with the result of op.
func (o *operands) combine(op setOperation, into *collection.Editor) {
	switch op {
	case intersection:
		o.intersect(func(e collection.Entry) bool {
			into.Put(e)
			return true
		})
	case union:
		o.unite(into)
	case difference:
		o.subtract(into)
	}
}

func (c *conn) storeCombined(r *request, o operands, op setOperation) error {
	return c.storeResult(r.keys[0], o.kind, r.command.name, func(ed *collection.Editor) error {
		o.combine(op, ed)
		return nil
	})
}

// countCommon counts the intersection, up to limit unless that is 0.
func (o *operands) countCommon(limit int64) (n int64) {
	o.intersect(func(collection.Entry) bool {
		n++
		return n != limit
	})
	return n
}

// cardinalityLimit reads the options of SINTERCARD and ZINTERCARD.
func cardinalityLimit(args [][]byte) (limit int64, err error) {
	for ; len(args) > 0 && err == nil; args = args[2:] {
		if len(args) < 2 || !is(args[0], "limit") {
			return 0, errSyntax
		}
		limit, err = intAtLeast(args[1], 0, replyError("ERR LIMIT can't be negative"))
	}
	return limit, err
}
