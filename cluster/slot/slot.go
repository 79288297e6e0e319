// Package slot maps keys to Redis Cluster's 16,384 hash slots, and holds sets
// of them. It imports nothing else of Tandem's.
package slot

import (
	"bytes"
	"encoding/binary"
)

// Count is the number of hash slots.
const Count = 16384

// A Slot is a number below Count.
type Slot uint16

// Of returns the slot of key: the CRC16 of its hash tag, modulo Count.
func Of(key []byte) Slot {
	crc, braced := crc16(key, true)
	if braced {
		crc, _ = crc16(tag(key), false)
	}
	return Slot(crc % Count)
}

// HasTag reports whether only a part of key decides its slot.
func HasTag(key []byte) bool { return len(tag(key)) < len(key) }

// tag returns what lies between the first '{' and the next '}', or the whole
// key if that is missing or empty.
func tag(key []byte) []byte {
	open := bytes.IndexByte(key, '{')
	if open < 0 {
		return key
	}
	rest := key[open+1:]
	if end := bytes.IndexByte(rest, '}'); end > 0 {
		return rest[:end]
	}
	return key
}

// crc16 is CRC-16/XMODEM, and gives up at a '{' if asked to. Every request in a
// cluster pays for it, so it takes eight bytes a step, whose look-ups do not wait
// for each other.
func crc16(data []byte, stopAtBrace bool) (crc uint16, braced bool) {
	// Leading zeros do not change the checksum, so the odd bytes go first.
	var word uint64
	odd := (len(data)-1)&7 + 1
	if len(data) >= 8 {
		word, data = binary.BigEndian.Uint64(data)>>((64-8*odd)&63), data[odd:]
	} else {
		for _, b := range data {
			word = word<<8 | uint64(b)
		}
	}
	for t := &crcTables; ; word, data = binary.BigEndian.Uint64(data), data[8:] {
		const ones = 0x0101010101010101
		if zeroIfBrace := word ^ '{'*ones; (zeroIfBrace-ones)&^zeroIfBrace&(0x80*ones) != 0 && stopAtBrace {
			return 0, true
		}
		high, low := uint32(word>>32)^uint32(crc)<<16, uint32(word)
		crc = t[0][byte(low)] ^ t[1][byte(low>>8)] ^ t[2][byte(low>>16)] ^ t[3][low>>24] ^
			t[4][byte(high)] ^ t[5][byte(high>>8)] ^ (t[6][byte(high>>16)] ^ t[7][high>>24])
		if len(data) < 8 {
			return crc, false
		}
	}
}

// crcTables[n][b] is the checksum of byte b followed by n zero bytes.
var crcTables = func() (tables [8][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ polynomial*(crc>>15)
			}
			tables[n][b] = crc
		}
	}
	return tables
}()
