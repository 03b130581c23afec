package check

import (
	"fmt"
	"slices"

	"tailrace/internal/lineage"
	"tailrace/internal/naming"
)

// checkHiddenColumns fails each masked or excluded column that an entry names for this table alone, and
// that neither the sample nor an earlier event has had.
func (k *kafka) checkHiddenColumns(subject string, table naming.TableTopics, dry *dryRun) {
	if !dry.sawRow {
		return
	}
	knowsEarlierEvents := !slices.ContainsFunc(dry.tables, func(t *draft) bool { return t.undescribed })
	for _, topic := range table.Topics {
		for _, column := range k.cfg.RequiredHiddenColumns(topic) {
			switch {
			case dry.hasHidden(column):
			case !knowsEarlierEvents:
				k.warn(subject, "mask or exclude names column %q, which the sample lacks; whether earlier events had it is in the table, which could not be looked at", column)
			default:
				k.fail(subject, fmt.Errorf("mask or exclude names column %q, which no event has had, so it hides nothing: "+
					"correct the name or remove it; if only a few rows have the column, raise --sample", column))
			}
		}
	}
}

func (d *dryRun) hasHidden(column string) bool {
	for _, draft := range d.tables {
		// A damaged lineage has already failed the sample.
		known, err := lineage.Of(draft.after, lineage.Rules{})
		if err == nil && known.HasHidden(column) {
			return true
		}
	}
	return false
}
