package memcache

import "bytes"

const crlf = "\r\n"

// parseLine parses a text or meta request and returns its size. A size beyond
// len(in) is the least that the request can be.
func (p *parser) parseLine(in []byte, r *request, decoded *keyBuffer, lim limits) int {
	size := int(p.scanned)
	if n := bytes.IndexByte(in[size:], '\n'); n >= 0 {
		size += n + 1
	} else {
		p.scanned, size = int32(min(len(in), lim.keyList)), len(in)+1
	}
	if size > maxLine && (size > lim.keyList || !startsKeyList(in[:maxLine])) {
		r.abort(errLineTooLong)
		return len(in)
	}
	if size > len(in) {
		return size
	}

	line := trimNewline(in[:size])
	name, args := cutWord(line)
	switch string(name) {
	case "get":
		return p.startKeyList(in[:size], line, args, r)
	case "gets":
		r.options = withCAS
		return p.startKeyList(in[:size], line, args, r)
	case "gat":
		r.options = setsTTL
		return p.startKeyList(in[:size], line, args, r)
	case "gats":
		r.options = setsTTL | withCAS
		return p.startKeyList(in[:size], line, args, r)
	case "set":
		return parseStore(in, size, args, r, modeSet, lim)
	case "add":
		return parseStore(in, size, args, r, modeAdd, lim)
	case "replace":
		return parseStore(in, size, args, r, modeReplace, lim)
	case "append":
		return parseStore(in, size, args, r, modeAppend, lim)
	case "prepend":
		return parseStore(in, size, args, r, modePrepend, lim)
	case "cas":
		r.options = compareCAS
		return parseStore(in, size, args, r, modeSet, lim)
	case "delete":
		parseDelete(args, r)
	case "incr":
		parseKeyAndNumber(args, r, opIncr)
	case "decr":
		parseKeyAndNumber(args, r, opDecr)
	case "touch":
		parseKeyAndNumber(args, r, opTouch)
	case "mg":
		parseMeta(args, r, opGet, decoded)
	case "ms":
		return parseMetaSet(in, size, args, r, decoded, lim)
	case "md":
		parseMeta(args, r, opDelete, decoded)
	case "ma":
		parseMeta(args, r, opIncr, decoded)
	case "me":
		parseMetaDebug(args, r, decoded)
	case "mn":
		r.op, r.dialect = opNoop, dialectMeta
	default:
		parseKeyless(name, args, r)
	}
	return size
}

func trimNewline(line []byte) []byte {
	if n := len(line); n > 1 && line[n-2] == '\r' {
		return line[:n-2]
	}
	return line[:len(line)-1]
}

func startsKeyList(line []byte) bool {
	name, _ := cutWord(line)
	switch string(name) {
	case "get", "gets", "gat", "gats":
		return true
	}
	return false
}

// startKeyList checks a whole get line, so that a bad one has no effect, and
// parses its first key. line is in without the newline, and ends with args.
func (p *parser) startKeyList(in, line, args []byte, r *request) int {
	for len(args) > 0 && args[0] == ' ' {
		args = args[1:]
	}
	if len(args) == 0 {
		r.reject(errUnknownCommand)
		return len(in)
	}
	if r.has(setsTTL) {
		var word []byte
		var ok bool
		word, args = cutWord(args)
		if r.exptime, ok = parseExptime(word); !ok {
			r.reject(errBadExptime)
			return len(in)
		}
	}
	for rest := args; len(rest) > maxKeyLength; {
		space := bytes.LastIndexByte(rest[:maxKeyLength+1], ' ')
		if space < 0 {
			r.reject(errBadFormat)
			return len(in)
		}
		rest = rest[space+1:]
	}
	start := len(line) - len(args)
	p.list = keyList{left: int32(len(in) - start), options: r.options, exptime: r.exptime}
	return start + p.nextKey(in[start:], r)
}

// nextKey parses one key of a get line that startKeyList has checked.
func (p *parser) nextKey(in []byte, r *request) int {
	left := int(p.list.left)
	key, rest := cutKey(in[:left])
	r.op, r.options, r.exptime = opGet, p.list.options, p.list.exptime
	if len(rest) == 0 {
		r.options |= lastKey
		if key = trimNewline(key); len(key) == 0 {
			r.op = opEndList
		}
	}
	r.key, r.lineRest = key, int32(len(rest))
	p.list.left = r.lineRest
	return left - len(rest)
}

// noteNoreply makes r quiet if the last word of its line asks for that.
func (r *request) noteNoreply(last []byte) {
	if string(last) == "noreply" {
		r.options |= quiet
	}
}

// parseStore parses "<key> <flags> <exptime> <bytes> [<cas>] [noreply]" and the
// data block, which starts at in[lineSize].
func parseStore(in []byte, lineSize int, args []byte, r *request, mode storeMode, lim limits) int {
	var words [5][]byte
	key, args := cutKey(args)
	count, want := splitWords(args, words[:]), 3
	if r.has(compareCAS) {
		want++
	}
	if count != want && count != want+1 {
		r.reject(errUnknownCommand)
		return lineSize
	}
	r.noteNoreply(words[count-1])

	flags, flagsOK := parseFlags(words[0])
	exptime, exptimeOK := parseExptime(words[1])
	length, lengthOK := parseLength(words[2])
	casOK := true
	if r.has(compareCAS) {
		r.cas, casOK = parseUint64(words[3])
	}
	if len(key) > maxKeyLength || !flagsOK || !exptimeOK || !lengthOK || !casOK {
		r.reject(errBadFormat)
		return lineSize
	}
	r.op, r.mode, r.key, r.flags, r.exptime = opStore, mode, key, flags, exptime
	return parseBlock(in, lineSize, length, r, lim)
}

// parseBlock takes the data block that starts at in[start] and returns where
// the request ends. An oversized block is discarded as it arrives.
func parseBlock(in []byte, start, length int, r *request, lim limits) int {
	if length > lim.value {
		r.problem, r.discard = errTooLarge, int64(length-lim.drafted+len(crlf))
		return start
	}
	end := start + length - lim.drafted
	r.value = in[start:min(end, len(in))]
	if end+len(crlf) <= len(in) && string(in[end:end+len(crlf)]) != crlf {
		r.reject(errBadChunk)
	}
	return end + len(crlf)
}

// parseDelete parses "<key> [0] [noreply]". The 0 is a hold time that old
// clients still send.
func parseDelete(args []byte, r *request) {
	var words [2][]byte
	r.key, args = cutKey(args)
	count := splitWords(args, words[:])
	if len(r.key) == 0 || count > len(words) {
		r.reject(errUnknownCommand)
		return
	}
	if count > 0 {
		r.noteNoreply(words[count-1])
	}
	if r.has(quiet) {
		count--
	}
	switch {
	case count > 1 || count == 1 && string(words[0]) != "0":
		r.reject(errDeleteUsage)
	case len(r.key) > maxKeyLength:
		r.reject(errBadFormat)
	default:
		r.op = opDelete
	}
}

// parseKeyAndNumber parses "<key> <number> [noreply]".
func parseKeyAndNumber(args []byte, r *request, o op) {
	var words [2][]byte
	r.key, args = cutKey(args)
	count := splitWords(args, words[:])
	if count == 0 || count > len(words) {
		r.reject(errUnknownCommand)
		return
	}
	r.op = o
	r.noteNoreply(words[count-1])
	var ok bool
	if len(r.key) > maxKeyLength {
		r.reject(errBadFormat)
	} else if o == opTouch {
		r.options |= setsTTL
		if r.exptime, ok = parseExptime(words[0]); !ok {
			r.reject(errBadExptime)
		}
	} else if r.delta, ok = parseUint64(words[0]); !ok {
		r.reject(errBadDelta)
	}
}

// parseKeyless parses the commands that address the server as a whole.
func parseKeyless(name, args []byte, r *request) {
	r.args = args
	switch string(name) {
	case "version":
		r.op = opVersion
	case "quit":
		r.op, r.options = opQuit, quiet|hangUp
	case "stats":
		r.op = opStats
	case "lru_crawler":
		r.op = opCrawler
	case "shutdown":
		r.op = opShutdown
	case "flush_all":
		parseFlush(r)
	case "delete_prefix":
		parseOneArgument(r, opDeletePrefix)
	case "cache_memlimit":
		parseOneArgument(r, opMemLimit)
	case "verbosity":
		parseOneArgument(r, opVerbosity)
	default:
		r.reject(errUnknownCommand)
		if isHTTP(name, args) {
			r.options = quiet | hangUp
		}
	}
}

// isHTTP recognises a request line or Host header. A web page can make a
// browser send one here, with commands in the body.
func isHTTP(name, args []byte) bool {
	args = bytes.TrimRight(args, " ")
	last := args[bytes.LastIndexByte(args, ' ')+1:]
	return bytes.HasPrefix(last, []byte("HTTP/")) || bytes.EqualFold(name, []byte("Host:"))
}

// parseFlush parses "[<delay>] [noreply]".
func parseFlush(r *request) {
	var words [2][]byte
	count := splitWords(r.args, words[:])
	if count > len(words) {
		r.reject(errUnknownCommand)
		return
	}
	r.op = opFlush
	if count > 0 {
		r.noteNoreply(words[count-1])
	}
	if count == 2 || count == 1 && !r.has(quiet) {
		var ok bool
		if r.exptime, ok = parseExptime(words[0]); !ok {
			r.reject(errBadExptime)
		}
	}
}

// parseOneArgument parses "<argument> [noreply]" and leaves the argument in r.args.
func parseOneArgument(r *request, o op) {
	var words [2][]byte
	count := splitWords(r.args, words[:])
	if count == 0 || count > len(words) {
		r.reject(errUnknownCommand)
		return
	}
	r.op, r.args = o, words[0]
	if count == 2 || o != opDeletePrefix { // a prefix may be the word noreply
		r.noteNoreply(words[count-1])
	}
}
