package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/bytesize"
)

// Fixed is a setting that only the command line can change. Setting it to the
// value that it has succeeds, so that a tool can write back what it has read.
func Fixed(name, value string) Setting {
	return Shown(name, func() string { return value })
}

// Shown is Fixed for a value that is not known yet.
func Shown(name string, get func() string) Setting {
	return Setting{Name: name, Get: get, Prepare: func(text string) (func(), error) {
		if text != get() {
			return nil, errors.New("can't set immutable config")
		}
		return func() {}, nil
	}}
}

// Pinned is a setting of Redis for which Tandem has one behaviour.
func Pinned(name, value string) Setting {
	s := Fixed(name, value)
	s.Prepare = func(text string) (func(), error) {
		if !strings.EqualFold(text, value) {
			return nil, fmt.Errorf("only %q is supported", value)
		}
		return func() {}, nil
	}
	return s
}

// Int is a whole number from low to high.
func Int(name string, low, high int64, get func() int64, set func(int64)) Setting {
	return number(name, low, high, get, set, func(text string) (int64, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return 0, errors.New("argument couldn't be parsed into an integer")
		}
		return n, nil
	})
}

// Bytes is an amount of memory from low to high, which may be given with a unit.
func Bytes(name string, low, high int64, get func() int64, set func(int64)) Setting {
	return number(name, low, high, get, set, func(text string) (int64, error) {
		size, err := bytesize.Parse(text)
		if err != nil {
			return 0, errors.New("argument must be a memory value")
		}
		return int64(size), nil
	})
}

func number(name string, low, high int64, get func() int64, set func(int64), parse func(string) (int64, error)) Setting {
	return Setting{
		Name: name,
		Get:  func() string { return strconv.FormatInt(get(), 10) },
		Prepare: func(text string) (func(), error) {
			n, err := parse(text)
			if err == nil && (n < low || n > high) {
				err = fmt.Errorf("argument must be between %d and %d inclusive", low, high)
			}
			return func() { set(n) }, err
		},
	}
}

// Bool is yes or no.
func Bool(name string, get func() bool, set func(bool)) Setting {
	return Setting{
		Name: name,
		Get: func() string {
			if get() {
				return "yes"
			}
			return "no"
		},
		Prepare: func(text string) (func(), error) {
			yes := strings.EqualFold(text, "yes")
			if !yes && !strings.EqualFold(text, "no") {
				return nil, errors.New("argument must be 'yes' or 'no'")
			}
			return func() { set(yes) }, nil
		},
	}
}

// Choice is one of some lower-case words.
func Choice(name string, words []string, get func() string, set func(string)) Setting {
	return Setting{Name: name, Get: get, Prepare: func(text string) (func(), error) {
		i := slices.Index(words, strings.ToLower(text))
		if i < 0 {
			return nil, errors.New("argument(s) must be one of the following: " + strings.Join(words, ", "))
		}
		return func() { set(words[i]) }, nil
	}}
}

// Held returns the accessors of a value that only its setting uses.
func Held[T comparable](value T) (get func() T, set func(T)) {
	return func() T { return value }, func(v T) { value = v }
}
