package typing

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Mask returns the HMAC-SHA-256 of v's text as a String of 64 hexadecimal digits. NULL and
// unchanged stay as they are. The hashes are stored, so their input must never change.
func Mask(v Value, key []byte) Value {
	if !v.IsSet() {
		return v
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(v.maskInput())
	return NewString(hex.EncodeToString(mac.Sum(nil)))
}

// maskInput returns the text to hash. It leaves out the kind and has one spelling for each number, so
// that the hash does not depend on whether a schema came with the value.
func (v Value) maskInput() []byte {
	switch v.kind {
	case Float, Decimal:
		if d, err := v.asDecimal(); err == nil {
			v = d.trimmed()
		}
	case JSON:
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(v.text)) == nil {
			return compact.Bytes()
		}
	}
	return v.AppendText(nil)
}
