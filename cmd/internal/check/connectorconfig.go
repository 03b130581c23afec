package check

import (
	"cmp"
	"slices"
	"strings"
)

// connectorConfig is a connector's configuration as Kafka Connect shows it.
type connectorConfig map[string]string

var databases = []string{"postgres", "mysql", "mariadb", "sqlserver", "oracle", "mongodb", "db2", "scylla", "spanner", "yugabytedbgrpc"}

// database is empty for anything but a Debezium source. Connect also takes a class by its short name.
func (c connectorConfig) database() string {
	class := c.get("connector.class", "")
	inDebezium := strings.HasPrefix(class, "io.debezium.") || strings.HasPrefix(class, "com.scylladb.cdc.debezium.")
	inOtherPackage := strings.Contains(class, ".") && !inDebezium
	if inOtherPackage || strings.Contains(class, "sink") {
		return ""
	}
	short := strings.TrimSuffix(shortClass(class), "connector")
	if slices.Contains(databases, short) || inDebezium {
		return short
	}
	return ""
}

// shortClass leaves out a class's package.
func shortClass(class string) string { return class[strings.LastIndex(class, ".")+1:] }

// get returns a value in lower case, as Debezium matches its choices.
func (c connectorConfig) get(key, fallback string) string {
	return strings.ToLower(cmp.Or(strings.TrimSpace(c[key]), fallback))
}

func (c connectorConfig) list(key, fallback string) []string {
	return strings.FieldsFunc(c.get(key, fallback), func(r rune) bool { return r == ',' || r == ' ' })
}

// is reports whether the connector reads one of these databases.
func (c connectorConfig) is(databases ...string) bool {
	return slices.Contains(databases, c.database())
}

// shown is a setting as a finding quotes it.
func (c connectorConfig) shown(key, value string) string {
	if c.get(key, "") == "" {
		return key + "=" + value + " (the default)"
	}
	return key + "=" + value
}

// transforms returns the prefix of each transform's keys, such as "transforms.unwrap.".
func (c connectorConfig) transforms() (prefixes []string) {
	for alias := range strings.SplitSeq(c["transforms"], ",") {
		prefixes = append(prefixes, "transforms."+strings.TrimSpace(alias)+".")
	}
	return prefixes
}

// ownTopics picks the topics that begin with the connector's prefix.
func (c connectorConfig) ownTopics(topics []string) (own []string) {
	// Before Debezium 2, the prefix was the server's name.
	prefix := strings.TrimSpace(cmp.Or(c["topic.prefix"], c["database.server.name"], c["mongodb.name"]))
	for _, topic := range topics {
		if strings.HasPrefix(topic, prefix+c.get("topic.delimiter", ".")) {
			own = append(own, topic)
		}
	}
	return own
}
