package engine

import (
	"fmt"
	"testing"
)

func TestGhostShrinksWhenItemsDoAndNoKeyReturns(t *testing.T) {
	const limit = 4 << 20
	f := newFixture(t, Options{Limit: limit, Shards: 1})
	for _, size := range []int{10_000, 100} {
		value := make([]byte, size)
		for i := range 3 * limit / 2 / size {
			f.set(fmt.Sprint(size, ":", i), value, Attrs{})
		}
		if g := &f.e.shards[0].ghost; g.sparse != (size < cheapGhostItem) {
			t.Errorf("with values of %d bytes, sparse is %v", size, g.sparse)
		}
	}
}
