package memcache

import "encoding/base64"

const (
	// maxMetaWords bounds the words of a meta line after the key.
	maxMetaWords = 17
	// maxOpaque bounds an O flag, its letter included.
	maxOpaque = 32
)

// cutMetaKey takes the key off a meta line. It reports false, having rejected
// r, if there is no usable key.
func cutMetaKey(args []byte, r *request) bool {
	r.dialect = dialectMeta
	r.key, r.args = cutKey(args)
	switch {
	case len(r.key) == 0:
		r.reject(errUnknownCommand)
	case len(r.key) > maxKeyLength:
		r.reject(errBadFormat)
	default:
		return true
	}
	return false
}

func tooManyMetaWords(args []byte) bool {
	if len(args) <= 2*maxMetaWords {
		return false
	}
	var words [maxMetaWords][]byte
	return splitWords(args, words[:]) > maxMetaWords
}

// parseMeta parses "<key> <flag>*" for mg, md and ma.
func parseMeta(args []byte, r *request, o op, decoded *keyBuffer) {
	if !cutMetaKey(args, r) {
		return
	}
	if tooManyMetaWords(r.args) {
		if r.reject(errTooManyFlags); o == opGet {
			r.problem = errTooManyGetFlags
		}
		return
	}
	r.op, r.delta = o, 1
	if problem := parseMetaFlags(r, decoded); problem != statusOK {
		r.reject(problem)
	}
}

// parseMetaSet parses "<key> <bytes> <flag>*" and the data block, which starts
// at in[lineSize].
func parseMetaSet(in []byte, lineSize int, args []byte, r *request, decoded *keyBuffer, lim limits) int {
	if !cutMetaKey(args, r) {
		return lineSize
	}
	if tooManyMetaWords(r.args) {
		r.reject(errTooManyFlags)
		return lineSize
	}
	var word []byte
	word, r.args = cutWord(r.args)
	length, ok := parseLength(word)
	if !ok {
		r.reject(errBadFormat)
		return lineSize
	}
	r.op = opStore
	if problem := parseMetaFlags(r, decoded); problem != statusOK {
		r.reject(problem)
		r.discard = int64(length + len(crlf))
		return lineSize
	}
	return parseBlock(in, lineSize, length, r, lim)
}

// parseMetaDebug parses "<key> [b]".
func parseMetaDebug(args []byte, r *request, decoded *keyBuffer) {
	if !cutMetaKey(args, r) {
		r.problem = errBadFormat
		return
	}
	r.op = opInspect
	if flag, _ := cutWord(r.args); string(flag) == "b" && !decodeKey(r, decoded) {
		r.reject(errBadFormat)
	}
}

func decodeKey(r *request, decoded *keyBuffer) bool {
	n, err := base64.StdEncoding.Decode(decoded[:], r.key)
	r.key = decoded[:n]
	r.options |= base64Key
	return err == nil && n > 0
}

// parseMetaFlags applies r.args to r. As in memcached, every command accepts
// every flag and ignores those that mean nothing to it, an unknown or repeated
// flag is reported at once, and of several bad tokens the last is reported.
func parseMetaFlags(r *request, decoded *keyBuffer) status {
	var (
		seen          uint64 // a bit for each letter from 'A' on
		problem       status
		mode          byte
		opaqueTooLong bool
	)
	check := func(ok bool, otherwise status) {
		if !ok {
			problem = otherwise
		}
	}
words:
	for word, rest := cutWord(r.args); len(word) > 0; word, rest = cutWord(rest) {
		bit := uint64(1) << (word[0] - 'A')
		if seen&bit != 0 || word[0] >= 127 {
			problem = errDuplicateFlag
			break
		}
		seen |= bit
		token := word[1:]
		var ok bool
		switch word[0] {
		case 'c', 'f', 'k', 's', 't': // these only shape the reply
		case 'L', 'P': // hints for proxies
		case 'v':
			r.options |= withValue
		case 'h', 'l':
			r.options |= withHistory
		case 'q':
			r.options |= quiet
		case 'u':
			r.options |= noBump
		case 'I':
			r.options |= invalidate
		case 'x':
			r.options |= dropValue
		case 'O':
			opaqueTooLong = len(word) > maxOpaque
		case 'b':
			check(decodeKey(r, decoded), errBadKeyEncoding)
		case 'T':
			r.options |= setsTTL
			r.exptime, ok = parseExptime(token)
			check(ok, errBadToken)
		case 'N':
			r.options |= vivify
			r.vivifyTTL, ok = parseExptime(token)
			check(ok, errBadToken)
		case 'R':
			r.options |= recache
			r.recacheTTL, ok = parseExptime(token)
			check(ok, errBadToken)
		case 'C':
			r.options |= compareCAS
			r.cas, ok = parseUint64(token)
			check(ok, errBadToken)
		case 'E':
			r.newCAS, ok = parseUint64(token)
			check(ok, errBadToken)
		case 'F':
			r.flags, ok = parseFlags(token)
			check(ok || problem != statusOK, errBadFormat)
		case 'J':
			r.initial, ok = parseUint64(token)
			check(ok, errBadInitial)
		case 'D':
			r.delta, ok = parseUint64(token)
			check(ok, errBadMetaDelta)
		case 'M':
			check(len(token) == 1, errBadModeLength)
			mode = word[len(word)-1]
		default:
			problem = errBadFlag
			break words
		}
	}
	if problem != statusOK {
		if r.op == opDelete || r.op == opIncr {
			return errBadOrDuplicateFlag
		}
		return problem
	}
	if problem = applyMetaMode(r, mode); problem == statusOK && opaqueTooLong {
		return errOpaqueTooLong
	}
	return problem
}

// applyMetaMode applies the letter of an M flag, or 0 if there was none.
func applyMetaMode(r *request, mode byte) status {
	switch r.op {
	case opStore:
		switch mode {
		case 0, 'S':
			return statusOK
		case 'R':
			r.mode = modeReplace
			return statusOK
		case 'E':
			r.mode, r.cas = modeAdd, 0
		case 'A':
			r.mode = modeAppend
		case 'P':
			r.mode = modePrepend
		default:
			return errBadSetMode
		}
	case opIncr:
		switch mode {
		case 0, 'I', '+':
		case 'D', '-':
			r.op = opDecr
		default:
			return errBadCounterMode
		}
	default:
		return statusOK
	}
	// For the modes that get here, a token of 0 asks for no comparison.
	if r.cas == 0 {
		r.options &^= compareCAS
	}
	return statusOK
}
