package scan

import (
	"encoding/binary"
	"math/bits"
)

// These functions test the eight bytes of a word at once, and set the high bit of each byte that
// matches. Arithmetic overflows from one byte to the next only after a match, so later bits may be
// wrong but the first is always right.
const (
	ones     = 0x0101010101010101
	highBits = 0x8080808080808080
)

// plainEnd finds the next quote, backslash or control character, or the end.
func plainEnd(in []byte, at int) int {
	for ; at+8 <= len(in); at += 8 {
		w := binary.LittleEndian.Uint64(in[at : at+8 : at+8])
		if found := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highBits; found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(in) && in[at] != '"' && in[at] != '\\' && in[at] >= ' ' {
		at++
	}
	return at
}

// digitsEnd finds the next byte that is not a digit, or the end.
func digitsEnd(in []byte, at int) int {
	for ; at+8 <= len(in); at += 8 {
		w := binary.LittleEndian.Uint64(in[at:at+8:at+8]) ^ ones*'0'
		if found := notDigits(w); found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(in) && in[at]-'0' <= 9 {
		at++
	}
	return at
}

// appendDigits puts the digits that begin at an index after those of n, and finds their end.
func appendDigits(n uint64, in []byte, at int) (_ uint64, end int) {
	for ; at+8 <= len(in); at += 8 {
		w := binary.LittleEndian.Uint64(in[at:at+8:at+8]) ^ ones*'0'
		if found := notDigits(w); found != 0 {
			count := bits.TrailingZeros64(found) >> 3
			return n*powersOfTen[count&7] + joinDigits(w<<uint(64-8*count)), at + count
		}
		n = n*1e8 + joinDigits(w)
	}
	for ; at < len(in) && in[at]-'0' <= 9; at++ {
		n = n*10 + uint64(in[at]-'0')
	}
	return n, at
}

var powersOfTen = [8]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7}

// notDigits marks the bytes above 9.
func notDigits(w uint64) uint64 { return ((w + ones*(0x80-10)) | w) & highBits }

// joinDigits makes pairs, then fours, then one number of eight digits whose first is the lowest byte.
func joinDigits(w uint64) uint64 {
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return (w*10_000 + w>>32) & 0xffffffff
}

// copyPlain copies up to the next backslash, and returns how many bytes that is. It may write more,
// and to must be as long as from.
func copyPlain(to, from []byte) (n int) {
	for ; n+8 <= len(from); n += 8 {
		w := binary.LittleEndian.Uint64(from[n : n+8 : n+8])
		binary.LittleEndian.PutUint64(to[n:n+8:n+8], w)
		if found := ((w ^ ones*'\\') - ones) &^ w & highBits; found != 0 {
			return n + bits.TrailingZeros64(found)>>3
		}
	}
	for ; n < len(from) && from[n] != '\\'; n++ {
		to[n] = from[n]
	}
	return n
}
