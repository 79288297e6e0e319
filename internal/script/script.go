// Package script runs Redis's Lua scripts on gopher-lua.
//
// gopher-lua has no memory limit and no read-only tables, and departs from
// Lua 5.1 in places. So Compile rewrites the syntax tree, turning each
// operation that can grow or change a value into a call to a metered Go
// function, and the sandbox brings its own standard library. The package knows
// nothing of the store: a script reaches it through a Host.
package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

const (
	// MaxSource is the size of the longest script, in bytes.
	MaxSource = 1 << 20

	chunkName   = "user_script"
	maxUpvalues = 255 // gopher-lua counts them in a byte
)

// ErrTooLong refuses a source of more than MaxSource bytes.
var ErrTooLong = errors.New("the source is longer than 1 MiB")

// Flags are what a script declares in its "#!lua flags=..." line.
type Flags uint8

// Declared is set for any script that has a "#!lua" line.
const (
	Declared Flags = 1 << iota
	NoWrites
	AllowOOM
	AllowStale
	NoCluster
	AllowCrossSlot
)

// Digest is the SHA-1 of a script's source, in lower-case hex.
type Digest [2 * sha1.Size]byte

// Sum returns the digest of source.
func Sum(source []byte) (d Digest) {
	sum := sha1.Sum(source)
	hex.Encode(d[:], sum[:])
	return d
}

// ParseDigest accepts a digest in either case.
func ParseDigest(text []byte) (d Digest, ok bool) {
	if len(text) != len(d) {
		return d, false
	}
	for i, c := range text {
		d[i] = toLower(c)
	}
	return d, true
}

// A Script is compiled code. It is immutable, and may run on many goroutines.
type Script struct {
	Digest Digest
	Flags  Flags

	proto *lua.FunctionProto
	size  int64 // an estimate of the memory that proto holds
}

// Compile compiles source. An error's text is a Redis error without its code.
func Compile(source string) (*Script, error) {
	flags, body, err := cutShebang(source)
	if err != nil {
		return nil, err
	}
	proto, size, err := compileChunk(body, chunkName)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", "Error compiling script (new function)", err)
	}
	return &Script{Digest: Sum([]byte(source)), Flags: flags, proto: proto, size: size}, nil
}

// replyError is an error worded as Redis words it.
type replyError string

func (e replyError) Error() string { return string(e) }

// cutShebang leaves the line's newline in body, so that line numbers hold.
func cutShebang(source string) (flags Flags, body string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return 0, source, nil
	}
	end := strings.IndexByte(source, '\n')
	if end < 0 {
		return 0, "", replyError("Invalid script shebang")
	}
	words := strings.Fields(source[:end])
	if words[0] != "#!lua" {
		return 0, "", replyError("Unexpected engine in script shebang: " + words[0])
	}
	known := map[string]Flags{
		"no-writes": NoWrites, "allow-oom": AllowOOM, "allow-stale": AllowStale,
		"no-cluster": NoCluster, "allow-cross-slot-keys": AllowCrossSlot,
	}
	flags = Declared
	for _, word := range words[1:] {
		names, ok := strings.CutPrefix(word, "flags=")
		if !ok {
			return 0, "", replyError("Unknown lua shebang option: " + word)
		}
		for name := range strings.SplitSeq(names, ",") {
			if known[name] == 0 && names != "" {
				return 0, "", replyError("Unexpected flag in script shebang: " + name)
			}
			flags |= known[name]
		}
	}
	return flags, source[end:], nil
}

func compileChunk(source, name string) (proto *lua.FunctionProto, size int64, err error) {
	if len(source) > MaxSource {
		return nil, 0, fmt.Errorf("%s: %w", name, ErrTooLong)
	}
	chunk, err := parse.Parse(strings.NewReader(source), name)
	if err == nil {
		chunk, err = rewrite(chunk)
	}
	if err == nil {
		proto, err = lua.Compile(chunk, name)
	}
	if err == nil {
		// A chunk has no "arg" table, but gopher-lua would build one for each run.
		proto.IsVarArg &^= lua.VarArgNeedsArg
		size, err = trim(proto)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%s:%s", name, describeSyntaxError(err, source))
	}
	return proto, size + int64(len(source)), nil
}

// describeSyntaxError words err as "line: message".
func describeSyntaxError(err error, source string) string {
	if e, ok := errors.AsType[*lua.CompileError](err); ok {
		return fmt.Sprintf("%d: %s", e.Line, e.Message)
	}
	e, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return err.Error()
	}
	line, near := e.Pos.Line, e.Token
	if line == parse.EOF {
		line, near = 1+strings.Count(source, "\n"), "<eof>"
	}
	message := strings.NewReplacer("syntax error", "unexpected symbol", "Invalid token", "unexpected symbol",
		"unterminated", "unfinished").Replace(e.Message)
	return fmt.Sprintf("%d: %s near '%.80s'", line, message, near)
}

// trim frees the compiler's spare capacity, about 16 KB a function, and
// estimates what is left.
func trim(p *lua.FunctionProto) (size int64, err error) {
	if len(p.DbgUpvalues) > maxUpvalues {
		return 0, &lua.CompileError{Line: p.LineDefined, Message: "function has too many upvalues"}
	}
	p.Code = slices.Clone(p.Code)
	p.DbgSourcePositions = slices.Clone(p.DbgSourcePositions)
	p.DbgCalls = slices.Clone(p.DbgCalls)
	size = int64(2048 + 24*len(p.Code) + 48*len(p.Constants))
	for _, inner := range p.FunctionPrototypes {
		n, err := trim(inner)
		if err != nil {
			return 0, err
		}
		size += n
	}
	return size, nil
}
