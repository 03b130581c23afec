package typing

import "strings"

// The JDBC driver represents PostgreSQL's infinite dates and times by sentinel values, which Debezium often
// converts as if they were ordinary ones. This file knows the results that can arrive without a schema.
// Each list has those of Debezium 3.7 first, and then those of earlier releases.

// DebeziumDate returns the Date for a count of days from Debezium, which may be a sentinel value for an infinity.
func DebeziumDate(days int64) Value {
	switch days {
	case 2146033979, -2147472692, -622191234, -622191233:
		return Infinity(Date, 1)
	case -2147472691, -625821272:
		return Infinity(Date, -1)
	}
	return NewDate(days)
}

// sentinelPrefixes are how the sentinel values begin in ISO 8601 text.
var sentinelPrefixes = []struct {
	prefix string
	sign   int
}{
	{"+5877611-06-21", 1}, {"+292278994-08-1", 1}, {"-5877611-06-21", 1}, {"+294247-01-10T04:00:25.2", 1},
	{"-5877611-06-22", -1}, {"-292275055-05-1", -1}, {"-290308-12-21T19:59:27.6", -1},
}

// infinitySign returns 1 or -1 for text that means an infinite time, and otherwise 0.
func infinitySign(text string) int {
	switch {
	case text == "infinity" || text == "Infinity":
		return 1
	case text == "-infinity" || text == "-Infinity":
		return -1
	case text == "" || text[0] >= '0': // every sentinel begins with a sign
		return 0
	}
	for _, sentinel := range sentinelPrefixes {
		if strings.HasPrefix(text, sentinel.prefix) {
			return sentinel.sign
		}
	}
	return 0
}
