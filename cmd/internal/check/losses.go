package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// connectorConfig is a connector's configuration as Kafka Connect shows it.
type connectorConfig map[string]string

var databases = []string{"postgres", "mysql", "mariadb", "sqlserver", "oracle", "mongodb", "db2"}

// database is empty for anything but a Debezium source. Connect also takes a class by its short name.
func (c connectorConfig) database() string {
	class := c.get("connector.class", "")
	inDebezium := strings.HasPrefix(class, "io.debezium.")
	inOtherPackage := strings.Contains(class, ".") && !inDebezium
	if inOtherPackage || strings.Contains(class, "sink") {
		return ""
	}
	short := strings.TrimSuffix(class[strings.LastIndex(class, ".")+1:], "connector")
	if slices.Contains(databases, short) || inDebezium {
		return short
	}
	return ""
}

// get returns a value in lower case, as Debezium matches its choices.
func (c connectorConfig) get(key, fallback string) string {
	return strings.ToLower(cmp.Or(strings.TrimSpace(c[key]), fallback))
}

func (c connectorConfig) list(key, fallback string) []string {
	return strings.FieldsFunc(c.get(key, fallback), func(r rune) bool { return r == ',' || r == ' ' })
}

// lossySettings are those that lose information by their value alone.
var lossySettings = []struct {
	// databases is empty for all.
	databases, key, fallback, lossy, loss, better string
}{
	{"", "decimal.handling.mode", "precise", "double", "rounds decimals to floats", "precise"},
	{"", "time.precision.mode", "", "connect", "cuts times to milliseconds", "adaptive_time_microseconds"},
	{"postgres oracle", "interval.handling.mode", "numeric", "numeric", "turns an interval's months into an average number of days", "string"},
	{"mysql mariadb", "bigint.unsigned.handling.mode", "long", "long", "cannot hold unsigned values from 2^63 up", "precise"},
	{"", "snapshot.mode", "initial", "never no_data schema_only", "leaves out the rows that were there before the connector", "initial, or take an incremental snapshot"},
	{"", "event.processing.failure.handling.mode", "fail", "warn skip ignore", "drops changes that the connector cannot process", "fail"},
	{"mysql mariadb", "inconsistent.schema.handling.mode", "fail", "warn skip", "drops changes to tables that the connector does not know", "fail"},
	{"", "errors.tolerance", "none", "all", "drops changes that a transform or converter fails on", "none"},
	{"", "heartbeat.interval.ms", "0", "0", "sends no heartbeats, so a dead connector looks like an idle source", "10000"},
}

// losses has a warning, with its remedy, for each setting that loses information.
func (c connectorConfig) losses(placeholder string) (warnings []string) {
	for _, s := range lossySettings {
		value := c.get(s.key, s.fallback)
		applies := s.databases == "" || slices.Contains(strings.Fields(s.databases), c.database())
		if applies && slices.Contains(strings.Fields(s.lossy), value) {
			warnings = append(warnings, fmt.Sprintf("%s %s: set it to %s", c.shown(s.key, value), s.loss, s.better))
		}
	}
	sent := cmp.Or(c["unavailable.value.placeholder"], c["toasted.value.placeholder"], "__debezium_unavailable_value")
	if sent != placeholder && slices.Contains([]string{"postgres", "oracle"}, c.database()) {
		warnings = append(warnings, "unavailable.value.placeholder differs from TAILRACE_UNAVAILABLE_VALUE_PLACEHOLDER, "+
			"so placeholders would overwrite large values: make them the same")
	}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if strings.HasPrefix(key, "column.truncate.to.") {
			warnings = append(warnings, key+" cuts values short: remove it, unless that is meant")
		}
	}
	warnings = slices.Concat(warnings, c.skippedOperations(), c.converterLosses("key"), c.converterLosses("value"))
	for alias := range strings.SplitSeq(c["transforms"], ",") {
		warnings = append(warnings, c.flatteningLosses("transforms."+strings.TrimSpace(alias)+".")...)
	}
	return warnings
}

func (c connectorConfig) shown(key, value string) string {
	if c.get(key, "") == "" {
		return key + "=" + value + " (the default)"
	}
	return key + "=" + value
}

func (c connectorConfig) skippedOperations() (warnings []string) {
	const key = "skipped.operations"
	skipped := c.list(key, "t")
	for _, operation := range []struct{ code, name string }{{"c", "inserts"}, {"u", "updates"}, {"d", "deletes"}, {"t", "truncates"}} {
		neverSent := operation.code == "t" && slices.Contains([]string{"mongodb", "sqlserver", "db2"}, c.database())
		if slices.Contains(skipped, operation.code) && !neverSent {
			warnings = append(warnings, fmt.Sprintf("%s leaves out %s, so the mirror drifts from the source: set it to none",
				c.shown(key, strings.Join(skipped, ",")), operation.name))
		}
	}
	return warnings
}

const nullLoss = " sends a column's default in place of NULL: set it to "

func (c connectorConfig) converterLosses(part string) (warnings []string) {
	converter := part + ".converter"
	class := c.get(converter, "")
	switch {
	case class == "":
		warnings = append(warnings, fmt.Sprintf("%s is not set, so the worker's converter and its options apply, which Connect does not show: "+
			"set it on the connector, with %[1]s.replace.null.with.default=false for JSON", converter))
	case class == "json" || class == "jsonconverter" || strings.HasSuffix(class, ".jsonconverter"):
		key := converter + ".replace.null.with.default"
		if c.get(key, "true") == "true" {
			warnings = append(warnings, c.shown(key, "true")+nullLoss+"false")
		}
		if c.get(converter+".schemas.enable", "true") == "false" {
			loss := "dates and times arrive as plain numbers"
			if c.get("decimal.handling.mode", "precise") == "precise" {
				loss += ", and decimals as base64 with no scale"
			}
			warnings = append(warnings, fmt.Sprintf("%s.schemas.enable=false drops the types, so %s: set it to true", converter, loss))
		}
	case class == "io.confluent.connect.avro.avroconverter":
		key := converter + ".ignore.default.for.nullables"
		if c.get(key, "false") == "false" {
			warnings = append(warnings, c.shown(key, "false")+nullLoss+"true")
		}
	}
	return warnings
}

// flatteningLosses takes the start of a transform's keys.
func (c connectorConfig) flatteningLosses(transform string) (warnings []string) {
	class := c.get(transform+"type", "")
	relational := strings.HasSuffix(class, "extractnewrecordstate")
	if !relational && !strings.HasSuffix(class, "extractnewdocumentstate") {
		return nil
	}
	nullKey := transform + "replace.null.with.default"
	if relational && c.get(nullKey, "true") == "true" {
		warnings = append(warnings, c.shown(nullKey, "true")+nullLoss+"false")
	}
	key := transform + "delete.tombstone.handling.mode"
	// Before that setting, the default was to drop both a delete and its tombstone.
	olderDrop := c.get(transform+"delete.handling.mode", "drop") == "drop" && c.get(transform+"drop.tombstones", "true") == "true"
	mode := c.get(key, "")
	if mode == "drop" {
		warnings = append(warnings, key+"=drop drops deletes: set it to rewrite")
	} else if mode == "" && olderDrop {
		warnings = append(warnings, key+" is not set, and then older versions of Debezium drop deletes: set it to rewrite")
	}
	added := c.get(transform+"add.fields", "") + c.get(transform+"add.headers", "")
	hasPosition := strings.Contains(added, "sequence") && strings.Contains(added, "lsn")
	if c.database() == "postgres" && !hasPosition {
		warnings = append(warnings, transform+"add.fields lacks the position in the source's log, so a repeated old event can overwrite a newer row: "+
			"set it to op,lsn,source.sequence,source.ts_ms,source.snapshot")
	}
	if relational {
		warnings = append(warnings, transform+"type flattens events, which drops truncates: remove the transform if tables are ever truncated")
	}
	return warnings
}
