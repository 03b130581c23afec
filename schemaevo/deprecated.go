package schemaevo

// Fold is the earlier name of NormalizeName.
//
// Deprecated: Use NormalizeName.
func Fold(name string) string { return NormalizeName(name) }
