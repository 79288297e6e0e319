package resp

import (
	"slices"

	"github.com/tandemcache/tandem/store/engine"
)

func sortedAlgebraCommands() []command {
	var commands []command
	for _, c := range []struct {
		name            string
		op              setOperation
		options, result string
	}{
		{"zinter", intersection, weightOptions, "the members that are in all of the sorted sets."},
		{"zunion", union, weightOptions, "the members that are in any of the sorted sets."},
		{"zdiff", difference, "", "the members of the first sorted set that are in no other."},
	} {
		op := c.op
		commands = append(commands, command{
			name: c.name, arity: -3, flags: reads, keys: []keyRange{countedKeys(2, readKey)},
			run:    func(c *conn, r *request) error { return c.zcombine(r, op) },
			syntax: "numkeys key [key ...]" + c.options + " [WITHSCORES]", summary: "Returns " + c.result,
		}, command{
			name: c.name + "store", arity: -4, flags: writes | grows, keys: []keyRange{keyAt(1, writeKey), countedKeys(3, readKey)},
			run:    func(c *conn, r *request) error { return c.zcombineStore(r, op) },
			syntax: "destination numkeys key [key ...]" + c.options, summary: "Stores " + c.result,
		})
	}
	return append(commands, command{
		name: "zintercard", arity: -3, flags: reads, keys: []keyRange{countedKeys(2, readKey)}, run: (*conn).zinterCard,
		syntax: "numkeys key [key ...] [LIMIT limit]", summary: "Counts the members that are in all of the sorted sets.",
	})
}

const weightOptions = " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]"

// sortedOperands reads the inputs whose number is argument at, and returns the arguments after them.
func (c *conn) sortedOperands(r *request, at int) (operands, [][]byte, error) {
	keys := r.keys[at-1:]
	n, err := intArg(r.args[at])
	switch {
	case err != nil:
	case n < 1:
		err = replyError("ERR at least 1 input key is needed for '" + r.command.name + "' command")
	case len(keys) == 0:
		err = errSyntax
	default:
		o, err := c.operands(keys, engine.KindSortedSet)
		return o, r.args[at+1+len(keys):], err
	}
	return operands{}, nil, err
}

// parse reads the options of op. WITHSCORES is one only if there is somewhere to put it.
func (o *operands) parse(args [][]byte, op setOperation, withScores *bool) error {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case op != difference && len(args) > len(o.inputs) && is(args[0], "weights"):
			for i := range o.inputs {
				var ok bool
				args = args[1:]
				if o.inputs[i].weight, ok = parseScore(args[0]); !ok {
					return replyError("ERR weight value is not a float")
				}
			}
		case op != difference && len(args) > 1 && is(args[0], "aggregate"):
			args = args[1:]
			names := []string{sumScores: "sum", minScore: "min", maxScore: "max", sumWeights: "count"}
			i := slices.IndexFunc(names, func(name string) bool { return is(args[0], name) })
			if i < 0 {
				return errSyntax
			}
			o.aggregate = aggregation(i)
		case withScores != nil && is(args[0], "withscores"):
			*withScores = true
		default:
			return errSyntax
		}
	}
	return nil
}

func (c *conn) zcombine(r *request, op setOperation) error {
	var withScores bool
	o, options, err := c.sortedOperands(r, 1)
	if err == nil {
		err = o.parse(options, op, &withScores)
	}
	if err != nil {
		return err
	}
	result := &c.loop.editor
	result.Replace(c.tx, engine.Key{}, engine.KindSortedSet)
	defer result.Discard()
	o.combine(op, result)
	return c.replySpan(&result.Collection, span{to: result.Len()}, c.scoreForm(withScores))
}

func (c *conn) zcombineStore(r *request, op setOperation) error {
	o, options, err := c.sortedOperands(r, 2)
	if err == nil {
		err = o.parse(options, op, nil)
	}
	if err != nil {
		return err
	}
	return c.storeCombined(r, o, op)
}

func (c *conn) zinterCard(r *request) error {
	o, options, err := c.sortedOperands(r, 1)
	if err != nil {
		return err
	}
	limit, err := cardinalityLimit(options)
	if err == nil {
		c.integer(o.countCommon(limit))
	}
	return err
}
