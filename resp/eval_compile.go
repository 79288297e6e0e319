package resp

import "github.com/tandemcache/tandem/internal/script"

// maxSourceOnLoop compiles within maxTimeOnLoop, whatever is in it.
const maxSourceOnLoop = 32 << 10

// A compilation is what became of a source that was compiled off the loop.
type compilation struct {
	source string
	script *script.Script
	err    error
}

// compile is c's script.Compiler. For a long source it suspends c and returns
// errAgain, and has the result when the request runs again.
func (c *conn) compile(source string) (*script.Script, error) {
	done, scripts := c.compiled, &c.server.scripts
	if c.compiled = nil; done != nil && done.source == source {
		return done.script, done.err
	}
	if len(source) <= maxSourceOnLoop || len(source) > script.MaxSource || c.nested || c.slow != nil {
		return script.Compile(source)
	}
	c.wire.Suspend()
	scripts.background.Go(func() {
		scripts.compiling.Lock()
		defer scripts.compiling.Unlock()
		if !c.wire.Killed() {
			s, err := script.Compile(source)
			c.wire.Resume(func() { c.compiled = &compilation{source, s, err} })
		}
	})
	return nil, errAgain
}

// compileIfShort is the script.Compiler of a caller that can do without a result.
func compileIfShort(source string) (*script.Script, error) {
	if len(source) > maxSourceOnLoop {
		return nil, errAgain
	}
	return script.Compile(source)
}
