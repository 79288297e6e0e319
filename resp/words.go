package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const blanks = " \t\r\n\v\f"

// splitWords appends the words of an inline command, which may be quoted as in
// redis-cli. It reports false for a quote that is left open or runs into a word.
func splitWords(words [][]byte, line []byte) ([][]byte, bool) {
	for {
		if line = bytes.TrimLeft(line, blanks); len(line) == 0 {
			return words, true
		}
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			end = len(line)
		}
		word := line[:end:end]
		if line = line[end:]; len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			var closed bool
			word, line, closed = unquote(word, line)
			if !closed || len(line) > 0 && strings.IndexByte(blanks, line[0]) < 0 {
				return words, false
			}
		}
		words = append(words, word)
	}
}

// unquote appends the quoted text at the front of line to word.
func unquote(word, line []byte) (text, rest []byte, closed bool) {
	quote := line[0]
	var decoded [1]byte
	for i := 1; i < len(line); i++ {
		b := line[i]
		switch escaped := b == '\\' && i+1 < len(line); {
		case b == quote:
			return word, line[i+1:], true
		case !escaped || quote == '\'' && line[i+1] != '\'':
		case line[i+1] == 'x' && i+3 < len(line) && decodesHex(decoded[:], line[i+2:i+4]):
			b, i = decoded[0], i+3
		default:
			i++
			b = line[i]
			if control := strings.IndexByte("nrtba", b); control >= 0 {
				b = "\n\r\t\b\a"[control]
			}
		}
		word = append(word, b)
	}
	return word, nil, false
}

func decodesHex(dst, digits []byte) bool {
	_, err := hex.Decode(dst, digits)
	return err == nil
}
