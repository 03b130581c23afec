package cdc

import "strings"

// IsRouterColumn reports whether Debezium's topic router added the column, to tell apart the tables
// that it sends to one topic. Such a column is in the message key, and not in the row.
func IsRouterColumn(name string) bool { return strings.HasPrefix(name, "__dbz__") }
