package typing

import (
	"encoding/base64"
	"math"
	"strconv"

	"github.com/go-faster/jx"
)

// AppendText appends a set value's canonical text: numbers in full, times in ISO 8601 and bytes
// in base64. NULL and unchanged append nothing.
func (v Value) AppendText(b []byte) []byte {
	switch v.kind {
	case Bool:
		return strconv.AppendBool(b, v.number != 0)
	case Int:
		return strconv.AppendInt(b, v.number, 10)
	case Float:
		return appendFloat(b, v.Float())
	case Decimal:
		return v.appendDecimal(b)
	case Bytes:
		return base64.StdEncoding.AppendEncode(b, []byte(v.text))
	case Date, Time, Timestamp, Instant:
		return v.appendTemporal(b)
	}
	return append(b, v.text...)
}

// Text returns what AppendText appends.
func (v Value) Text() string {
	if v.kind == String || v.kind == JSON {
		return v.text
	}
	return string(v.AppendText(nil))
}

// AppendJSON appends v as a JSON value. What JSON has no type for becomes its canonical text.
func (v Value) AppendJSON(b []byte) []byte {
	switch v.kind {
	case Unknown:
		return append(b, "null"...)
	case Bool, Int, JSON:
		return v.AppendText(b)
	case Float, Decimal:
		if _, found := v.notFinite(); !found {
			return v.AppendText(b)
		}
	}
	w := jx.Writer{Buf: b}
	w.Str(v.Text())
	return w.Buf
}

func appendFloat(b []byte, f float64) []byte {
	size := math.Abs(f)
	switch {
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(b, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(b, f, 'f', -1, 64)
}
