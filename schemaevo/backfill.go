package schemaevo

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"tailrace/cdc"
	"tailrace/typing"
)

// Fill is a new column with the value that the existing rows get.
type Fill struct {
	Column Column
	Value  typing.Value
}

// Backfill returns the value for the table's column i in an upsert that lacks that column. It is the
// backfilled default if the event's position is from before the column was added, and otherwise NULL.
// Positions of different sources cannot be compared, so with several sources it is always the default.
func (r Rules) Backfill(table Table, i int, at cdc.Position) (typing.Value, error) {
	text, through, found := table.BackfilledDefault(i)
	eventIsNewer := !through.None() && at.Compare(through) > 0
	if !found || eventIsNewer {
		return typing.Value{}, nil
	}
	v, _, err := r.Limits.Cast(typing.NewString(text), table.Columns[i].Type, typing.Refuse)
	return v, err
}

// BackfilledDefault returns the text of the default that column i was backfilled with. It is the value in
// events that lack the column, up to the given position, or in all of them if that position is none.
func (t Table) BackfilledDefault(i int) (text string, through cdc.Position, found bool) {
	state := t.columnStates[t.Columns[i].Source]
	if state.backfill == nil {
		return "", through, false
	}
	if !t.hasSeveralSources() {
		through = cmp.Or(state.backfillAt, state.presentAt)
	}
	return *state.backfill, through, true
}

// WithoutBackfills returns the table as it must be once its rows are removed. The defaults are then
// taken from the events again, under the options of that time.
func (t Table) WithoutBackfills() Table {
	t = t.editableCopy()
	for _, c := range t.Columns {
		state := t.columnStates[c.Source]
		state.backfill = nil
		state.backfillAt = cdc.Position{}
		state.withheld = false
		state.emptied = !slices.Contains(t.Key, c.Source)
		t.setColumnState(c.Source, state)
	}
	return t
}

// planBackfill gives existing rows the default of each column that is new to the table metadata. No event
// can have written such a column, even if an interrupted plan has added it already. Columns that the user
// dropped or excluded do not count as new.
//
// A table that is being created or adopted is not filled. It only remembers the defaults, for older
// events that another partition may still hold.
func (p *Plan) planBackfill(arrival Arrival, inBatch map[string]presence, rules Rules) error {
	firstNew := len(p.From.Columns) - len(p.Drop)
	for i, c := range p.To.Columns {
		state := p.To.columnStates[c.Source]
		isNew := i >= firstNew
		_, arrives := inBatch[c.Source]
		isFirstSinceEmptied := arrives && state.emptied
		if isFirstSinceEmptied {
			isNew = !slices.Contains(arrival.Withheld, c.Source)
			state.emptied = false
			p.To.setColumnState(c.Source, state)
		}
		value, wanted := arrival.Backfill[c.Source]
		removedByUser := state.withheld || slices.Contains(p.From.Dropped, c.Source)
		if !wanted || removedByUser || slices.Contains(p.To.Key, c.Source) {
			continue
		}
		schemaAt := inBatch[c.Source].firstInSchema
		if p.To.SourceColumn != "" { // no shard's schema is earlier than another's, so the first default stands
			schemaAt = cdc.Position{}
		}
		schemaIsEarlier := !schemaAt.None() && !state.backfillAt.None() && schemaAt.Compare(state.backfillAt) < 0
		if !isNew && !schemaIsEarlier {
			continue
		}

		v, err := rules.castAndCheck(value, c)
		var text *string
		if err == nil && v.IsSet() {
			text = new(v.Text())
		}
		switch {
		case !isNew:
			if !reflect.DeepEqual(text, state.backfill) {
				p.Misfilled = append(p.Misfilled, c)
			}
		case p.From.ID == "": // being created or adopted
		case err != nil && isFirstSinceEmptied: // the table has done without this default before
		case err != nil:
			return fmt.Errorf("column %q of table %q cannot be backfilled with its default, so switch that off for the table: %w", c.Name, p.To.Name, err)
		case text != nil:
			p.Fill = append(p.Fill, Fill{Column: c, Value: v})
		}
		state.backfill = text
		state.backfillAt = schemaAt
		p.To.setColumnState(c.Source, state)
	}
	return nil
}

func (r Rules) castAndCheck(value typing.Value, c Column) (typing.Value, error) {
	v, _, err := r.Limits.Cast(value, c.Type, typing.Refuse)
	if err == nil && r.Check != nil {
		err = r.Check([]Column{c}, []typing.Value{v})
	}
	return v, err
}
