package resp

import (
	"slices"

	"github.com/tandemcache/tandem/store/engine"
)

func lcsCommands() []command {
	return []command{{
		name: "lcs", arity: -3, flags: reads, run: (*conn).lcs,
		keys:    []keyRange{{first: 1, last: 2, step: 1, access: readKey}},
		syntax:  "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
		summary: "Finds the longest subsequence that two strings share.",
	}}
}

// maxLCSCells bounds the product of the two lengths: a bit and a few
// nanoseconds for each.
const maxLCSCells = 1 << 27

// commonRun is a stretch of a common subsequence that is unbroken in both strings.
type commonRun struct{ a, b, length int }

// longestCommon returns the runs of a longest common subsequence, last first.
func longestCommon(a, b []byte) (runs []commonRun, length int) {
	if len(a) == 0 || len(b) == 0 {
		return nil, 0
	}
	// One row of lengths is enough to fill in which way each cell came from.
	fromAbove := make([]uint64, len(a)*len(b)/64+1)
	row := make([]uint16, len(b)) // the shorter string is under 2^14 bytes
	for i, cell := 0, 0; i < len(a); i++ {
		var left, diagonal uint16
		for j, above := range row {
			if a[i] == b[j] {
				left = diagonal + 1
			} else if above > left {
				left = above
				fromAbove[cell/64] |= 1 << (cell % 64)
			}
			row[j], diagonal = left, above
			cell++
		}
	}
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch cell, last := i*len(b)+j, len(runs)-1; {
		case a[i] != b[j] && fromAbove[cell/64]>>(cell%64)&1 != 0:
			i--
		case a[i] != b[j]:
			j--
		case last >= 0 && runs[last].a == i+1 && runs[last].b == j+1:
			runs[last] = commonRun{i, j, runs[last].length + 1}
			i, j = i-1, j-1
		default:
			runs = append(runs, commonRun{i, j, 1})
			i, j = i-1, j-1
		}
	}
	return runs, int(row[len(b)-1])
}

type lcsOptions struct {
	length, indexes, withLengths bool
	minLength                    int64
}

func (o *lcsOptions) parse(args [][]byte) (err error) {
	for i := 0; i < len(args) && err == nil; i++ {
		switch {
		case is(args[i], "len"):
			o.length = true
		case is(args[i], "idx"):
			o.indexes = true
		case is(args[i], "withmatchlen"):
			o.withLengths = true
		case is(args[i], "minmatchlen") && i+1 < len(args):
			i++
			o.minLength, err = intArg(args[i])
		default:
			err = errSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		return replyError("ERR If you want both the length and indexes, please just use IDX.")
	}
	return err
}

func (c *conn) lcs(r *request) error {
	var texts [2][]byte
	for i, k := range r.keys {
		it, ok, err := c.readKind(k, engine.KindString)
		if err != nil {
			return replyError("ERR The specified keys must contain string values")
		}
		if ok {
			texts[i] = it.Value()
		}
	}
	var o lcsOptions
	if err := o.parse(r.args[3:]); err != nil {
		return err
	}
	if len(texts[0])*len(texts[1]) > maxLCSCells {
		return replyError("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	switch runs, length := longestCommon(texts[0], texts[1]); {
	case o.length:
		c.count(length)
	case o.indexes:
		c.lcsIndexes(runs, length, o)
	default:
		c.header('$', length)
		for _, run := range slices.Backward(runs) {
			c.w.Out = append(c.w.Out, texts[0][run.a:][:run.length]...)
		}
		c.raw("\r\n")
	}
	return nil
}

func (c *conn) lcsIndexes(runs []commonRun, length int, o lcsOptions) {
	runs = slices.DeleteFunc(runs, func(run commonRun) bool { return int64(run.length) < o.minLength })
	c.mapOf(2)
	c.bulkString("matches")
	c.array(len(runs))
	for _, run := range runs {
		if o.withLengths {
			c.array(3)
		} else {
			c.array(2)
		}
		for _, start := range [...]int{run.a, run.b} {
			c.array(2)
			c.count(start)
			c.count(start + run.length - 1)
		}
		if o.withLengths {
			c.count(run.length)
		}
	}
	c.bulkString("len")
	c.count(length)
}
