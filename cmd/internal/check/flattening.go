package check

import "strings"

const absentColumnLoss = ", which would become NULL: set TAILRACE_ABSENT_COLUMNS, or the option absent_columns of each of the connector's tables, to keep"

// flatteningLosses warns of what a flattening transform drops. transform is the prefix of its keys, such as "transforms.unwrap.".
func (c connectorConfig) flatteningLosses(transform string, ours ourSettings) (warnings []string) {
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
	if c.is("postgres") && !hasPosition {
		warnings = append(warnings, transform+"add.fields lacks the position in the source's log, so a repeated old event can overwrite a newer row: "+
			"set it to op,lsn,source.sequence,source.ts_ms,source.snapshot")
	}
	warnings = append(warnings, c.absentColumnLosses(transform, ours)...)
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

// cellLosses warns of a transform that takes values out of their cells, which show what a change left untouched.
func (c connectorConfig) cellLosses(transform string, ours ourSettings) []string {
	key := transform + "type"
	class := c.get(key, "")
	switch {
	case strings.HasSuffix(class, ".pgcompatible"), strings.HasSuffix(class, ".scyllaextractnewrecordstate"):
		return []string{key + " sends untouched columns as NULL, so updates are dead-lettered or erase them: remove the transform"}
	case strings.HasSuffix(class, ".ybextractnewrecordstate") && !ours.keepsAbsentColumns:
		return []string{key + " leaves out untouched columns" + absentColumnLoss}
	}
	return nil
}
