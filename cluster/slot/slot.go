// Package slot maps keys to Redis Cluster's 16,384 hash slots, and holds sets
// of them. It imports nothing else of Tandem's.
package slot

import "bytes"

// Count is the number of hash slots.
const Count = 16384

// A Slot is a number below Count.
type Slot uint16

// Of returns the slot of key: the CRC16 of its hash tag, modulo Count.
func Of(key []byte) Slot {
	return Slot(crc16(tag(key)) % Count)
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

// crc16 is CRC-16/XMODEM. It takes four bytes a step, so that the look-ups of
// one step do not wait for each other: every request in a cluster pays for it.
func crc16(data []byte) uint16 {
	var crc uint16
	for ; len(data) >= 4; data = data[4:] {
		crc = crcTables[3][byte(crc>>8)^data[0]] ^ crcTables[2][byte(crc)^data[1]] ^
			crcTables[1][data[2]] ^ crcTables[0][data[3]]
	}
	for _, b := range data {
		crc = crc<<8 ^ crcTables[0][byte(crc>>8)^b]
	}
	return crc
}

// crcTables[n][b] is the checksum of byte b followed by n zero bytes.
var crcTables = func() (tables [4][256]uint16) {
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
