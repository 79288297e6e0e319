package script

import (
	"slices"
	"strconv"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

// Rewritten code calls these globals. No script can spell their names.
const (
	opGet       = "(get)"
	opSet       = "(set)"
	opSetGlobal = "(set global)"
	opConcat    = "(concat)"
	opModulo    = "(modulo)"
	opTable     = "(table)"
	opForBound  = "(for)"
	opCall      = "(call)" // redis.call, where no Lua code sees the result
)

const (
	// maxNesting bounds the compiler's recursion. A chain of operators or of
	// elseif counts a level a link.
	maxNesting = 1000
	// maxWork bounds the compiler's quadratic parts: it searches a list for
	// each constant, and folds each subexpression again at every level.
	maxWork      = 200_000_000
	functionWork = 50_000
	nestingWork  = 10
	// nodeWork bounds its memory too, which is some 300 bytes a node.
	nodeWork = 1000
)

// A rewriter routes growth and stores through metered functions, and steers
// round the constructs that gopher-lua compiles wrongly. Each of those has a
// case in testdata/language.txt.
type rewriter struct {
	scope     []string       // the locals in view, innermost last
	inView    map[string]int // how often each name is in scope
	constants map[string]struct{}
	depth     int
	functions int // function expressions met so far
	enclosing int // function expressions around the current node
	work      int
	err       error
}

func rewrite(chunk []ast.Stmt) ([]ast.Stmt, error) {
	r := rewriter{inView: map[string]int{}, constants: map[string]struct{}{}}
	chunk = r.block(chunk)
	return chunk, r.err
}

func (r *rewriter) fail(at ast.PositionHolder, message string) {
	if r.err == nil {
		r.err = &lua.CompileError{Line: at.Line(), Message: message}
	}
}

// enter reports whether to go on into node. If so, the caller lowers depth afterwards.
func (r *rewriter) enter(node ast.PositionHolder) bool {
	r.work += nodeWork + r.depth*nestingWork
	switch {
	case r.depth >= maxNesting:
		r.fail(node, "chunk has too many syntax levels")
	case r.work > maxWork:
		r.fail(node, "chunk has too many constants, expressions, functions or levels")
	}
	if r.err != nil {
		return false
	}
	r.depth++
	return true
}

func (r *rewriter) useConstant(text string) {
	r.constants[text] = struct{}{}
	r.work += len(r.constants)
}

func (r *rewriter) declare(names ...string) {
	r.scope = append(r.scope, names...)
	for _, name := range names {
		r.inView[name]++
	}
}

func (r *rewriter) closeScope(mark int) {
	for _, name := range r.scope[mark:] {
		r.inView[name]--
	}
	r.scope = r.scope[:mark]
}

func (r *rewriter) block(body []ast.Stmt, locals ...string) []ast.Stmt {
	defer r.closeScope(len(r.scope))
	r.declare(locals...)
	r.statements(body)
	return body
}

func (r *rewriter) statements(body []ast.Stmt) {
	for i, s := range body {
		if r.enter(s) {
			body[i] = r.statement(s)
			r.depth--
		}
	}
}

// loop rewrites a loop's body, then until while the body's locals are in view.
//
// The body gains a first local, for two reasons. The compiler misroutes a jump
// back to an instruction that is itself a jump. And a break closes upvalues
// only if a local of the body itself was captured.
func (r *rewriter) loop(at ast.Stmt, body []ast.Stmt, locals []string, until *ast.Expr) []ast.Stmt {
	defer r.closeScope(len(r.scope))
	r.declare(locals...)
	before := r.functions
	r.statements(body)
	if until != nil {
		*until = r.expr(*until)
	}
	start := []ast.Stmt{local(at, []string{"(loop)"}, place(at, &ast.TrueExpr{}))}
	if r.functions > before {
		r.work += functionWork
		capture := place(at, &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{
			place(at, &ast.ReturnStmt{Exprs: []ast.Expr{ident(at, "(loop)")}}),
		}})
		start = append(start, place(at, &ast.IfStmt{
			Condition: place(at, &ast.FalseExpr{}),
			Then:      []ast.Stmt{local(at, []string{"(capture)"}, capture)},
		}))
	}
	return append(start, body...)
}

func (r *rewriter) statement(stmt ast.Stmt) ast.Stmt {
	switch s := stmt.(type) {
	case *ast.AssignStmt:
		return r.assignment(s)
	case *ast.LocalAssignStmt:
		r.localAssignment(s)
	case *ast.FuncCallStmt:
		s.Expr = r.unseen(r.expr(s.Expr))
	case *ast.DoBlockStmt:
		r.block(s.Stmts)
	case *ast.WhileStmt:
		// The condition may start with a jump too, so it moves into the body.
		exit := place(s, &ast.IfStmt{Condition: s.Condition, Else: []ast.Stmt{place(s, &ast.BreakStmt{})}})
		s.Condition = place(s, &ast.TrueExpr{})
		s.Stmts = r.loop(s, append([]ast.Stmt{exit}, s.Stmts...), nil, nil)
	case *ast.RepeatStmt:
		s.Stmts = r.loop(s, s.Stmts, nil, &s.Condition)
	case *ast.IfStmt:
		s.Condition = r.expr(s.Condition)
		r.block(s.Then)
		r.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit = r.forBound(s.Init, "initial value"), r.forBound(s.Limit, "limit")
		if s.Step != nil {
			s.Step = r.forBound(s.Step, "step")
		}
		s.Stmts = r.loop(s, s.Stmts, []string{s.Name}, nil)
	case *ast.GenericForStmt:
		r.exprs(s.Exprs)
		// The compiler fills as many of the three control values as there are names.
		for len(s.Names) < 3 && (len(s.Exprs) > 1 || !isMultiple(s.Exprs[0])) {
			s.Names = append(s.Names, "(unused)")
		}
		s.Stmts = r.loop(s, s.Stmts, s.Names, nil)
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			target = place(s, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: text(s, s.Name.Method)})
			s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
		}
		return r.assignment(place(s, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{s.Func}}))
	case *ast.ReturnStmt:
		r.exprs(s.Exprs)
		if len(s.Exprs) == 1 && r.enclosing == 0 {
			s.Exprs[0] = r.unseen(s.Exprs[0])
		}
	case *ast.GotoStmt, *ast.LabelStmt:
		r.fail(s, "Lua 5.1 has no goto")
	}
	return stmt
}

func (r *rewriter) localAssignment(s *ast.LocalAssignStmt) {
	if s.LastLine() != 0 { // the parser sets it only for "local function"
		r.declare(s.Names...)
		r.exprs(s.Exprs)
		return
	}
	r.exprs(s.Exprs)
	r.declare(s.Names...)
	if len(s.Exprs) == 1 {
		// A lone function would be taken for "local function", and see its own name.
		if _, ok := s.Exprs[0].(*ast.FunctionExpr); ok {
			s.Exprs = append(s.Exprs, place(s, &ast.NilExpr{}))
		}
	}
}

// assignment evaluates into temporaries before it stores. The compiler writes
// straight into a local, which breaks "a, b = b, a" and "a = (b or c) and a".
func (r *rewriter) assignment(s *ast.AssignStmt) ast.Stmt {
	r.exprs(s.Rhs)
	for _, target := range s.Lhs {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			field.Object, field.Key = r.expr(field.Object), r.expr(field.Key)
		}
	}
	if len(s.Lhs) == 1 && len(s.Rhs) == 1 {
		_, isField := s.Lhs[0].(*ast.AttrGetExpr)
		if _, isArithmetic := s.Rhs[0].(*ast.ArithmeticOpExpr); isField || isArithmetic {
			return r.store(s.Lhs[0], s.Rhs[0])
		}
	}
	var steps, stores []ast.Stmt
	values := make([]string, len(s.Lhs))
	for i, target := range s.Lhs {
		n := strconv.Itoa(i)
		if field, ok := target.(*ast.AttrGetExpr); ok {
			steps = append(steps, local(s, []string{"(table)" + n, "(key)" + n}, field.Object, field.Key))
			field.Object, field.Key = ident(s, "(table)"+n), ident(s, "(key)"+n)
		}
		values[i] = "(value)" + n
		stores = append(stores, r.store(target, ident(s, values[i])))
	}
	slices.Reverse(stores)
	steps = append(steps, local(s, values, s.Rhs...))
	return place(s, &ast.DoBlockStmt{Stmts: append(steps, stores...)})
}

func (r *rewriter) store(target, value ast.Expr) ast.Stmt {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		return place(target, &ast.FuncCallStmt{Expr: r.operation(target, opSet, field.Object, field.Key, single(value))})
	}
	if name, ok := target.(*ast.IdentExpr); ok && r.inView[name.Value] > 0 {
		return place(target, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{value}})
	}
	return place(target, &ast.FuncCallStmt{Expr: r.operation(target, opSetGlobal, value)})
}

// forBound lets a numeric string bound a loop, as in "for i = 1, ARGV[1]".
func (r *rewriter) forBound(e ast.Expr, role string) ast.Expr {
	e = r.expr(e)
	switch e.(type) {
	case *ast.NumberExpr, *ast.UnaryLenOpExpr, *ast.ArithmeticOpExpr, *ast.UnaryMinusOpExpr:
		return e
	}
	return r.operation(e, opForBound, e, text(e, role))
}

// unseen takes an expression whose value no Lua code will read.
func (r *rewriter) unseen(e ast.Expr) ast.Expr {
	if call, ok := e.(*ast.FuncCallExpr); ok && r.inView["redis"] == 0 {
		if field, ok := call.Func.(*ast.AttrGetExpr); ok {
			object, _ := field.Object.(*ast.IdentExpr)
			key, _ := field.Key.(*ast.StringExpr)
			if object != nil && key != nil && object.Value == "redis" && key.Value == "call" {
				call.Func = ident(call, opCall)
			}
		}
	}
	return e
}

// place gives node the line of at.
func place[N ast.PositionHolder](at ast.PositionHolder, node N) N {
	node.SetLine(at.Line())
	return node
}

func ident(at ast.PositionHolder, name string) ast.Expr {
	return place(at, &ast.IdentExpr{Value: name})
}

func text(at ast.PositionHolder, value string) ast.Expr {
	return place(at, &ast.StringExpr{Value: value})
}

func local(at ast.PositionHolder, names []string, values ...ast.Expr) ast.Stmt {
	return place(at, &ast.LocalAssignStmt{Names: names, Exprs: values})
}
