package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// lossySettings are those that lose information by their value alone.
var lossySettings = []struct {
	// databases is empty for all.
	databases, key, fallback, lossy, loss, better string
}{
	{"", "decimal.handling.mode", "precise", "double", "rounds decimals to floats", "precise"},
	{"", "time.precision.mode", "", "connect", "cuts times to milliseconds", "adaptive_time_microseconds"},
	{"postgres oracle", "interval.handling.mode", "numeric", "numeric", "turns an interval's months into an average number of days", "string"},
	{"postgres", "binary.handling.mode", "bytes", "base64 base64-url-safe", "sends an unchanged TOASTed bytea as NULL, which erases it", "bytes"},
	{"postgres", "publish.via.partition.root", "false", "false",
		"sends the changes of a partitioned table under its partitions' names, so its mirror freezes after the snapshot",
		"true, and have the connector leave out the partitions, whose own topics would freeze instead"},
	{"", "snapshot.mode", "initial", "never no_data schema_only", "leaves out the rows that were there before the connector", "initial, or take an incremental snapshot"},
	{"", "event.processing.failure.handling.mode", "fail", "warn skip ignore", "drops changes that the connector cannot process", "fail"},
	{"mysql mariadb", "inconsistent.schema.handling.mode", "fail", "warn skip", "drops changes to tables that the connector does not know", "fail"},
	{"", "errors.tolerance", "none", "all", "drops changes that a transform or converter fails on", "none"},
	{"", "heartbeat.interval.ms", "0", "0", "sends no heartbeats, so a dead connector looks like an idle source", "10000"},
}

// ourSettings are those of Tailrace's settings that must agree with a connector's.
type ourSettings struct {
	placeholder string
	// keepsAbsentColumns holds if every table of the connector has absent_columns set to keep.
	keepsAbsentColumns bool
}

// losses has a warning, with its remedy, for each setting that loses information.
func (c connectorConfig) losses(ours ourSettings) (warnings []string) {
	warnings = slices.Concat(c.connectorLosses(ours), c.converterLosses("key"), c.converterLosses("value"))
	for _, transform := range c.transforms() {
		warnings = slices.Concat(warnings, c.cellLosses(transform, ours), c.flatteningLosses(transform, ours))
	}
	return warnings
}

// connectorLosses are those that come before any transform or converter.
func (c connectorConfig) connectorLosses(ours ourSettings) (warnings []string) {
	if c.is("scylla") { // it has settings and defaults of its own
		return c.scyllaLosses()
	}
	for _, s := range lossySettings {
		value := c.get(s.key, s.fallback)
		applies := s.databases == "" || c.is(strings.Fields(s.databases)...)
		if applies && slices.Contains(strings.Fields(s.lossy), value) {
			warnings = append(warnings, fmt.Sprintf("%s %s: set it to %s", c.shown(s.key, value), s.loss, s.better))
		}
	}
	sent := cmp.Or(c["unavailable.value.placeholder"], c["toasted.value.placeholder"], "__debezium_unavailable_value")
	if sent != ours.placeholder && !c.is("mongodb", "db2") {
		warnings = append(warnings, "unavailable.value.placeholder differs from TAILRACE_UNAVAILABLE_VALUE_PLACEHOLDER, "+
			"so placeholders would overwrite large values: make them the same")
	}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if strings.HasPrefix(key, "column.truncate.to.") {
			warnings = append(warnings, key+" cuts values short: remove it, unless that is meant")
		}
	}
	return slices.Concat(warnings, c.unsignedLosses(), c.skippedOperations())
}

func (c connectorConfig) scyllaLosses() []string {
	const key = "cdc.output.format"
	if c.get(key, "legacy") != "advanced" {
		return nil
	}
	return []string{key + "=advanced does not show whether a null is an untouched column, so most changes that have one are dead-lettered: " +
		"set it to legacy, which leaves out collections and user-defined types"}
}

func (c connectorConfig) unsignedLosses() []string {
	const key = "bigint.unsigned.handling.mode"
	sendsAsSigned := c.is("mysql", "mariadb") && c.get(key, "long") == "long"
	namesEveryType := c.get("column.propagate.source.type", "") == ".*"
	if !sendsAsSigned || namesEveryType {
		return nil
	}
	return []string{c.shown(key, "long") + " sends unsigned values from 2^63 up as negative numbers: set it to precise"}
}

func (c connectorConfig) skippedOperations() (warnings []string) {
	const key = "skipped.operations"
	skipped := c.list(key, "t")
	for _, operation := range []struct{ code, name string }{{"c", "inserts"}, {"u", "updates"}, {"d", "deletes"}, {"t", "truncates"}} {
		neverSent := operation.code == "t" && c.is("mongodb", "sqlserver", "db2")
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
