package memcache

import (
	"bytes"
	"math"
)

// cutWord returns the first word of line and what follows it. Only spaces
// separate words. The word is empty when the line has none.
func cutWord(line []byte) (word, rest []byte) {
	start := 0
	for start < len(line) && line[start] == ' ' {
		start++
	}
	end := start
	for end < len(line) && line[end] != ' ' {
		end++
	}
	return line[start:end], line[end:]
}

// cutKey is cutWord for words long enough to repay a vectorised search.
func cutKey(line []byte) (key, rest []byte) {
	for len(line) > 0 && line[0] == ' ' {
		line = line[1:]
	}
	if end := bytes.IndexByte(line, ' '); end >= 0 {
		return line[:end], line[end:]
	}
	return line, nil
}

// splitWords fills words from line and returns how many the line has, or
// len(words)+1 if they do not all fit.
func splitWords(line []byte, words [][]byte) int {
	for n := 0; ; n++ {
		var word []byte
		if word, line = cutWord(line); len(word) == 0 {
			return n
		}
		if n == len(words) {
			return n + 1
		}
		words[n] = word
	}
}

// parseNumber reads a decimal number the way memcached does through strtoull:
// white space and a sign may come first, and white space or NUL ends it.
func parseNumber(s []byte) (magnitude uint64, negative, ok bool) {
	if len(s) > 0 && s[0] < '0' {
		for len(s) > 0 && isSpace(s[0]) {
			s = s[1:]
		}
		if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
			negative, s = s[0] == '-', s[1:]
		}
	}
	for i, c := range s {
		digit := uint64(c - '0')
		if digit > 9 {
			return magnitude, negative, i > 0 && (isSpace(c) || c == 0)
		}
		if magnitude >= math.MaxUint64/10 && (magnitude > math.MaxUint64/10 || digit > math.MaxUint64%10) {
			return 0, false, false
		}
		magnitude = magnitude*10 + digit
	}
	return magnitude, negative, len(s) > 0
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

// parseUint reads a number from 0 to limit.
func parseUint(s []byte, limit uint64) (uint64, bool) {
	n, negative, ok := parseNumber(s)
	return n, ok && n <= limit && (!negative || n == 0)
}

func parseUint64(s []byte) (uint64, bool) { return parseUint(s, math.MaxUint64) }

func parseFlags(s []byte) (uint32, bool) {
	n, ok := parseUint(s, math.MaxUint32)
	return uint32(n), ok
}

// parseLength reads the length of a data block.
func parseLength(s []byte) (int, bool) {
	n, ok := parseUint(s, math.MaxInt32-uint64(len(crlf)))
	return int(n), ok
}

func parseExptime(s []byte) (int64, bool) {
	n, negative, ok := parseNumber(s)
	if negative {
		return -int64(n), ok && n <= math.MaxInt64
	}
	return int64(n), ok && n <= math.MaxInt64
}
