package cdc

// Floor is the earlier name of Truncate.
//
// Deprecated: Use Truncate.
type Floor = Truncate

// Raise is the earlier name of Latest.
//
// Deprecated: Use Latest.
func (t *Truncate) Raise(truncate Truncate) (*Truncate, error) { return t.Latest(truncate) }
