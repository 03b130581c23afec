package events

import "bytes"

// The parameters of 64-bit FNV-1a. Its hashes are stored, so they must never change.
const (
	fnvOffset = 14695981039346656037
	fnvPrime  = 1099511628211
)

func hashBytes(b []byte) uint64 { return continueHash(fnvOffset, b) }

func continueHash(hash uint64, b []byte) uint64 {
	for _, c := range b {
		hash = (hash ^ uint64(c)) * fnvPrime
	}
	return hash
}

// keyHasher is hashBytes for records' keys. A JSON key is mostly its schema, which it hashes only when that changes.
type keyHasher struct {
	// prefix is the start of an earlier key, up to its payload.
	prefix     []byte
	prefixHash uint64
}

func (h *keyHasher) hash(key []byte) uint64 {
	if len(h.prefix) == 0 || !bytes.HasPrefix(key, h.prefix) {
		prefix, _, hasPayload := bytes.Cut(key, []byte(`"payload":`))
		if !hasPayload {
			return hashBytes(key)
		}
		h.prefix = append(h.prefix[:0], prefix...)
		h.prefixHash = hashBytes(prefix)
	}
	return continueHash(h.prefixHash, key[len(h.prefix):])
}
