package typing

import "strings"

// Clone returns an equal value that shares no memory with v. A decoded value may point into its Kafka record,
// and keeping that value would keep the whole record.
func (v Value) Clone() Value {
	switch v.Kind() {
	case String:
		return NewString(strings.Clone(v.Raw()))
	case Bytes:
		return NewBytes(strings.Clone(v.Raw()))
	case JSON:
		return NewJSON(strings.Clone(v.Raw()))
	}
	return v
}
