package script

import (
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

const (
	// maxListItems is within what the compiler can put in one constructor.
	maxListItems = 25_000
	// maxOperands keeps one concatenation within the registers of a function.
	maxOperands = 50
)

func (r *rewriter) exprs(list []ast.Expr) {
	for i, e := range list {
		list[i] = r.expr(e)
	}
}

func (r *rewriter) expr(expr ast.Expr) ast.Expr {
	if !r.enter(expr) {
		return expr
	}
	defer func() { r.depth-- }()
	switch e := expr.(type) {
	case *ast.NumberExpr:
		n, ok := parseNumber(e.Value)
		if !ok {
			r.fail(e, "malformed number near '"+e.Value+"'")
		}
		return r.number(e, n) // gopher-lua would read 010 as octal
	case *ast.StringExpr:
		r.useConstant(e.Value)
	case *ast.IdentExpr:
		if r.inView[e.Value] == 0 {
			r.useConstant(e.Value)
		}
	case *ast.AttrGetExpr:
		e.Object, e.Key = r.expr(e.Object), r.expr(e.Key)
		if mayBeSparse(e.Key) {
			return r.operation(e, opGet, e.Object, single(e.Key))
		}
	case *ast.TableExpr:
		return r.constructor(e)
	case *ast.FuncCallExpr:
		if e.Func != nil {
			e.Func = r.expr(e.Func)
		} else {
			e.Receiver = r.expr(e.Receiver)
			r.useConstant(e.Method)
		}
		r.exprs(e.Args)
	case *ast.StringConcatOpExpr:
		return r.concatenation(e)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.ArithmeticOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
		if e.Operator == "%" { // gopher-lua makes -7 % 7 a negative zero
			return r.operation(e, opModulo, e.Lhs, single(e.Rhs))
		}
		if mayFold(e.Lhs) && mayFold(e.Rhs) {
			r.useConstant(strconv.Itoa(r.work)) // the result may be a new one
		}
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryLenOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.FunctionExpr:
		r.function(e)
	}
	return expr
}

func (r *rewriter) function(e *ast.FunctionExpr) {
	r.functions++
	r.work += functionWork
	locals := e.ParList.Names
	if e.ParList.HasVargs {
		locals = append(slices.Clip(locals), "arg")
	}
	r.enclosing++
	r.block(e.Stmts, locals...)
	r.enclosing--
}

func (r *rewriter) number(at ast.PositionHolder, n float64) ast.Expr {
	value := strconv.FormatFloat(n, 'e', -1, 64)
	r.useConstant(value)
	return place(at, &ast.NumberExpr{Value: value})
}

func mayFold(e ast.Expr) bool {
	switch e.(type) {
	case *ast.NumberExpr, *ast.ArithmeticOpExpr, *ast.UnaryMinusOpExpr:
		return true
	}
	return false
}

func (r *rewriter) concatenation(e *ast.StringConcatOpExpr) ast.Expr {
	operands := []ast.Expr{e.Lhs}
	rest := e.Rhs
	for len(operands) < maxOperands {
		link, ok := rest.(*ast.StringConcatOpExpr)
		if !ok {
			break
		}
		operands, rest = append(operands, link.Lhs), link.Rhs
	}
	operands = append(operands, single(rest))
	r.exprs(operands)
	return r.operation(e, opConcat, operands...)
}

// constructor leaves plain lists and plain records to the compiler. Any other
// becomes opTable({{key, value, ...}, ...}, trailing values...). An item with no
// key has opTable itself for one: a number each would take quadratic time to compile.
func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	items, named := 0, 0
	for _, f := range e.Fields {
		if f.Key == nil {
			items++
		} else if f.Key = r.expr(f.Key); isText(f.Key) {
			named++
		}
		f.Value = r.expr(f.Value)
	}
	fields := e.Fields
	if named == len(fields) {
		return e
	}
	var trailing []ast.Expr
	if last := fields[len(fields)-1]; last.Key == nil && isMultiple(last.Value) {
		fields, trailing = fields[:len(fields)-1], []ast.Expr{last.Value}
	}
	if items == len(e.Fields) && items <= maxListItems && (trailing == nil || items < lua.FieldsPerFlush) {
		return e
	}
	lists := place(e, &ast.TableExpr{})
	for part := range slices.Chunk(fields, maxListItems/2) {
		pairs := place(e, &ast.TableExpr{})
		for _, f := range part {
			if f.Key == nil {
				r.useConstant(opTable)
				f.Key = ident(e, opTable)
			}
			pairs.Fields = append(pairs.Fields, &ast.Field{Value: f.Key}, &ast.Field{Value: single(f.Value)})
		}
		lists.Fields = append(lists.Fields, &ast.Field{Value: pairs})
	}
	return r.operation(e, opTable, append([]ast.Expr{lists}, trailing...)...)
}

// operation calls one of the hidden globals for a single result.
func (r *rewriter) operation(at ast.PositionHolder, name string, args ...ast.Expr) ast.Expr {
	r.useConstant(name)
	return place(at, &ast.FuncCallExpr{Func: ident(at, name), Args: args, AdjustRet: true})
}

func isText(e ast.Expr) bool {
	_, ok := e.(*ast.StringExpr)
	return ok
}

func mayBeSparse(key ast.Expr) bool {
	if e, ok := key.(*ast.NumberExpr); ok {
		n, _ := parseNumber(e.Value)
		return n > alwaysDense
	}
	return !isText(key)
}

// isMultiple reports whether e gives all its values when it ends a list.
func isMultiple(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// single cuts e to one value, as parentheses do.
func single(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
	return e
}
