package destinations

// ErrPassing is the earlier name of ErrTransient. They are one value.
//
// Deprecated: Use ErrTransient.
var ErrPassing = ErrTransient

// RecordSuffix is the earlier name of MetadataSuffix.
//
// Deprecated: Use MetadataSuffix.
const RecordSuffix = MetadataSuffix
