package check

import (
	"slices"
	"strings"
)

const absentColumnLoss = ", which would become NULL: set TAILRACE_ABSENT_COLUMNS, or the option absent_columns of each of the connector's tables, to keep"

// flatteningLosses warns of what a flattening transform drops. transform is the prefix of its keys, such as "transforms.unwrap.".
func (c connectorConfig) flatteningLosses(transform string, ours ourSettings) (warnings []string) {
	class := c.get(transform+"type", "")
	relational := strings.HasSuffix(class, "extractnewrecordstate") || strings.HasSuffix(class, "extractflattenednewrecordstate")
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
	if c.is("postgres") && !hasPosition {
		warnings = append(warnings, transform+"add.fields lacks the position in the source's log, so a repeated old event can overwrite a newer row: "+
			"set it to op,lsn,source.sequence,source.ts_ms,source.snapshot")
	}
	warnings = slices.Concat(warnings, c.absentColumnLosses(transform, ours), c.connectorNameLosses(transform))
	if relational {
		warnings = append(warnings, transform+"type flattens events, which drops truncates: remove the transform if tables are ever truncated")
	}
	return warnings
}

// absentColumnLosses warns of a flattening transform whose rows lack the columns that did not change.
func (c connectorConfig) absentColumnLosses(transform string, ours ourSettings) (warnings []string) {
	dropKey := transform + "drop.fields.header.name"
	dropsFields := c.get(dropKey, "") != ""
	if dropsFields && !ours.keepsAbsentColumns {
		warnings = append(warnings, dropKey+" leaves fields out of rows, such as those that did not change"+absentColumnLoss)
	}

	fromKey := transform + "drop.fields.from.key"
	if dropsFields && c.get(fromKey, "false") == "true" {
		warnings = append(warnings, fromKey+"=true leaves fields out of keys, so an update cannot find its row: set it to false")
	}

	captureMode := c.get("capture.mode", "change_streams_update_full")
	lacksFullDocuments := c.is("mongodb") && !strings.Contains(captureMode, "update_full")
	if lacksFullDocuments { // keeping absent columns would also keep the fields that a replacement removes
		warnings = append(warnings, "capture.mode="+captureMode+" with flattening makes an update of some fields look like a whole document: "+
			"set it to change_streams_update_full")
	}
	return warnings
}

// connectorNameLosses warns of a flattening transform that drops the fields by which partial rows are recognised.
func (c connectorConfig) connectorNameLosses(transform string) []string {
	if !c.namesItselfOnPartialRows() {
		return nil
	}
	needed := []string{"source.connector"}
	if c.is("spanner") {
		needed = append(needed, "source.value_capture_type")
	}
	added := slices.Concat(c.list(transform+"add.fields", ""), c.list(transform+"add.headers", ""))
	missing := slices.DeleteFunc(needed, func(field string) bool {
		return slices.Contains(added, field) || slices.Contains(added, strings.TrimPrefix(field, "source."))
	})
	if len(missing) == 0 {
		return nil
	}
	return []string{transform + "add.fields lacks " + strings.Join(missing, " and ") +
		", so a partial row cannot be told from a whole one, and may erase untouched columns or be dead-lettered: add what it lacks"}
}

// namesItselfOnPartialRows is false for YugabyteDB's connector for logical replication, whose events say postgresql.
func (c connectorConfig) namesItselfOnPartialRows() bool {
	class := c.get("connector.class", "")
	if strings.HasPrefix(class, "io.debezium.connector.postgresql.") {
		return false
	}
	return c.is("spanner", "scylla", "yugabytedb", "yugabytedbgrpc") || strings.HasPrefix(class, "io.debezium.connector.cassandra.")
}

// cellLosses warns of a transform that takes values out of their cells, which show what a change left untouched.
func (c connectorConfig) cellLosses(transform string, ours ourSettings) []string {
	key := transform + "type"
	switch shortClass(c.get(key, "")) {
	case "pgcompatible", "scyllaextractnewrecordstate", "scyllaflattencolumns":
		return []string{key + " sends untouched columns as NULL, so changes are dead-lettered or erase them: remove the transform"}
	case "scyllaextractflattenednewrecordstate":
		return []string{key + " makes a change to some elements look like the whole collection, so updates are dead-lettered or overwrite it: remove the transform"}
	case "ybextractnewrecordstate":
		if !ours.keepsAbsentColumns {
			return []string{key + " leaves out untouched columns" + absentColumnLoss}
		}
	}
	return nil
}
