package script

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"
)

// A jsonToken is named as cjson names it in errors. A token that is malformed
// is named by what is wrong with it.
type jsonToken string

const (
	tokenObject    jsonToken = "T_OBJ_BEGIN"
	tokenObjectEnd jsonToken = "T_OBJ_END"
	tokenArray     jsonToken = "T_ARR_BEGIN"
	tokenArrayEnd  jsonToken = "T_ARR_END"
	tokenColon     jsonToken = "T_COLON"
	tokenComma     jsonToken = "T_COMMA"
	tokenString    jsonToken = "T_STRING"
	tokenNumber    jsonToken = "T_NUMBER"
	tokenBoolean   jsonToken = "T_BOOLEAN"
	tokenNull      jsonToken = "T_NULL"
	tokenEnd       jsonToken = "T_END"
)

// A jsonDecoder keeps what encoding/json would not: the order of keys, bytes
// that are not UTF-8, and cjson's wider numbers.
type jsonDecoder struct {
	jsonCodec
	l     *lua.LState
	text  string
	at    int
	token jsonToken
	start int        // of the token
	value lua.LValue // of the token, if it has one
}

func (c jsonCodec) decode(l *lua.LState) int {
	if l.GetTop() != 1 {
		argError(l, 1, "expected 1 argument")
	}
	defer c.m.release(c.m.held)
	d := jsonDecoder{jsonCodec: c, l: l, text: stringArg(l, 1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		l.RaiseError("JSON parser does not support UTF-16 or UTF-32")
	}
	d.advance()
	value := d.parse(0)
	d.expect(tokenEnd, "the end")
	return results(l, value)
}

func (d *jsonDecoder) expect(token jsonToken, what string) {
	if d.token != token {
		d.l.RaiseError("Expected %s but found %s at character %d", what, d.token, d.start+1)
	}
	d.advance()
}

func (d *jsonDecoder) parse(depth int) lua.LValue {
	if value := d.value; value != nil {
		d.advance()
		return value
	}
	if d.token != tokenObject && d.token != tokenArray {
		d.expect(tokenObject, "value")
	}
	if depth++; depth > min(d.decodeDepth, maxJSONDepth) {
		d.l.RaiseError("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	d.m.hold(d.l, tableSize)
	t, isObject := d.l.CreateTable(0, 0), d.token == tokenObject
	closer, closerName := tokenArrayEnd, "comma or array end"
	if isObject {
		closer, closerName = tokenObjectEnd, "comma or object end"
		d.m.hold(d.l, mapsSize)
	} else if d.markArrays == 1 {
		t.Metatable = d.arrayMark
	}
	d.advance()
	for more := d.token != closer; more; {
		if key := d.value; isObject {
			d.expect(tokenString, "object key string")
			d.expect(tokenColon, "colon")
			d.m.hold(d.l, entrySize)
			d.m.setHashed(d.l, t, key, d.parse(depth))
		} else {
			parts(t).array = append(parts(t).array, d.parse(depth))
		}
		if more = d.token == tokenComma; more {
			d.advance()
		}
	}
	d.expect(closer, closerName)
	return t
}

func (d *jsonDecoder) advance() {
	rest := strings.TrimLeft(d.text[d.at:], " \t\r\n")
	d.start = len(d.text) - len(rest)
	d.at, d.value = d.start, nil
	if rest == "" || rest[0] == 0 {
		d.token = tokenEnd
		return
	}
	if i := strings.IndexByte("{}[]:,", rest[0]); i >= 0 {
		d.token = [...]jsonToken{tokenObject, tokenObjectEnd, tokenArray, tokenArrayEnd, tokenColon, tokenComma}[i]
		d.at++
		return
	}
	d.m.hold(d.l, valueSize)
	switch {
	case rest[0] == '"':
		d.token = d.scanString()
	case d.skip("true"):
		d.token, d.value = tokenBoolean, lua.LTrue
	case d.skip("false"):
		d.token, d.value = tokenBoolean, lua.LFalse
	case d.skip("null"):
		d.token, d.value = tokenNull, d.null
	default:
		d.token = d.scanNumber(rest)
	}
}

func (d *jsonDecoder) skip(prefix string) bool {
	found := strings.HasPrefix(d.text[d.at:], prefix)
	if found {
		d.at += len(prefix)
	}
	return found
}

var (
	cNumber       = regexp.MustCompile(`^(?i)[-+]?(?:0x[0-9a-f]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)`)
	nonJSONNumber = regexp.MustCompile(`^(?i)(?:\+|-?(?:0[\dx]|inf|nan))`)
)

func (d *jsonDecoder) scanNumber(rest string) jsonToken {
	// Nearly every number is well formed and ends at a delimiter.
	word := rest
	if end := strings.IndexAny(rest, ",]} \t\r\n"); end >= 0 {
		word = rest[:end]
	}
	f, ok := parseNumber(word)
	if !ok {
		word = cNumber.FindString(word)
		f, ok = parseNumber(word)
	}
	switch {
	case rest[0] != '-' && rest[0] != '+' && !isDigit(rest[0]) && (!ok || rest[0] == '.' || d.decodeInvalid == 0):
		return "invalid token"
	case !ok || d.decodeInvalid == 0 && nonJSONNumber.MatchString(word):
		return "invalid number"
	}
	d.at, d.value = d.at+len(word), lua.LNumber(f)
	return tokenNumber
}

func (d *jsonDecoder) scanString() jsonToken {
	var s []byte
	for d.at++; ; {
		end := strings.IndexAny(d.text[d.at:], "\"\\\x00")
		if end < 0 {
			end = len(d.text) - d.at
		}
		s, d.at = d.m.write(d.l, s, d.text[d.at:d.at+end]), d.at+end
		if d.skip(`"`) {
			d.value = own(s)
			return tokenString
		}
		escape := d.at
		var problem jsonToken
		if s, problem = d.scanEscape(s); problem != "" {
			d.start = escape
			return problem
		}
	}
}

func (d *jsonDecoder) scanEscape(s []byte) ([]byte, jsonToken) {
	if strings.HasPrefix(d.text[d.at:], `\u`) {
		r := d.scanUnit()
		if utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, d.scanUnit()); r == utf8.RuneError {
				r = -1
			}
		}
		if r < 0 {
			return nil, "invalid unicode escape code"
		}
		return utf8.AppendRune(s, r), ""
	}
	if !d.skip(`\`) {
		return nil, "unexpected end of string"
	}
	if d.at < len(d.text) {
		if i := strings.IndexByte(jsonEscapes, d.text[d.at]); i >= 0 {
			d.at++
			return append(s, jsonEscaped[i]), ""
		}
	}
	return nil, "invalid escape code"
}

// scanUnit reads \uXXXX, or returns -1.
func (d *jsonDecoder) scanUnit() rune {
	if !d.skip(`\u`) || d.at+4 > len(d.text) {
		return -1
	}
	unit, err := strconv.ParseUint(d.text[d.at:d.at+4], 16, 16)
	if d.at += 4; err != nil {
		return -1
	}
	return rune(unit)
}
