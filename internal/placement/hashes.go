package placement

import (
	"crypto/md5"
	"encoding/binary"
	"unicode/utf16"
)

// md5Prefix is the number that the first five hex digits of the MD5 spell.
func md5Prefix(key []byte) uint32 {
	sum := md5.Sum(key)
	return binary.BigEndian.Uint32(sum[:]) >> 12
}

// md5Word is ketama's position for a key.
func md5Word(key []byte) uint32 {
	sum := md5.Sum(key)
	return binary.LittleEndian.Uint32(sum[:])
}

// oneAtATime is Bob Jenkins's hash as libmemcached computes it on x86, where a
// byte above 127 counts as negative.
func oneAtATime(key []byte) uint32 {
	var h uint32
	for _, b := range key {
		h += uint32(int8(b))
		h += h << 10
		h ^= h >> 6
	}
	h += h << 3
	h ^= h >> 11
	return h + h<<15
}

// javaHashCode is String.hashCode, which runs over UTF-16 code units.
func javaHashCode(key []byte) uint32 {
	var h uint32
	for _, unit := range utf16.Encode([]rune(string(key))) {
		h = 31*h + uint32(unit)
	}
	return h
}
