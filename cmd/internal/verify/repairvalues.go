package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/applier"
	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/typing"
)

// maxRepairBytes bounds the values that are held for one table. Keys beyond it wait for the next plan.
const maxRepairBytes = 64 << 20

// valueFinder turns a plan's digests back into values.
type valueFinder struct {
	digester *digester
	repairs  []*repair
	// inEvents and inRows have the repairs that want a value from each key's events, and from its stored row.
	inEvents, inRows map[keyHash][]*repair
	heldBytes        int
}

func newValueFinder(repairs []*repair, digester *digester) *valueFinder {
	f := &valueFinder{digester: digester, repairs: repairs, inEvents: map[keyHash][]*repair{}, inRows: map[keyHash][]*repair{}}
	for _, r := range repairs {
		for _, wanted := range r.values {
			index := f.inEvents
			if wanted.stored {
				index = f.inRows
			}
			if wanted.digest != null && !slices.Contains(index[wanted.key], r) {
				index[wanted.key] = append(index[wanted.key], r)
			}
		}
	}
	return f
}

// offer lets the repairs take what they want of one key's values.
func (f *valueFinder) offer(repairs []*repair, key keyHash, values []typing.Value) {
	for _, r := range repairs {
		if r.row.Values == nil && f.heldBytes > maxRepairBytes {
			continue
		}
		if r.row.Values == nil {
			r.row.Values = make([]typing.Value, len(values))
		}
		for column, wanted := range r.values {
			if wanted.key != key || f.digester.value(values[column]) != wanted.digest {
				continue
			}
			f.heldBytes += len(values[column].Raw()) - len(r.row.Values[column].Raw())
			r.row.Values[column] = values[column].Clone()
		}
	}
}

func (f *valueFinder) offerEvent(event applier.Translation) {
	if event.Key == nil || event.Values == nil {
		return
	}
	key := f.digester.key(event.Key)
	// A later event may spell the same value another way, such as JSON with other spacing.
	isOlder := func(r *repair) bool { return r.row.Stamp.Position.Compare(event.Stamp.Position) < 0 }
	f.offer(slices.DeleteFunc(slices.Clone(f.inEvents[key]), isOlder), key, event.Values)
}

// complete returns the repairs for which every value was found.
func (f *valueFinder) complete() []*repair {
	return slices.DeleteFunc(slices.Clone(f.repairs), func(r *repair) bool {
		if r.row.Values == nil {
			return true
		}
		for column, wanted := range r.values {
			if wanted.digest != null && !r.row.Values[column].IsSet() {
				return true
			}
		}
		return false
	})
}

// findValues reads the same events again, and returns a finder for each table.
func (v *verifier) findValues(ctx context.Context, target target, found *comparison) ([]*valueFinder, error) {
	translator := found.service.NewTranslator(target.options)
	described, err := translator.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var finders []*valueFinder
	for i, c := range found.tables {
		if described[i].ID != c.table.ID || !slices.Equal(described[i].Columns, c.table.Columns) {
			return nil, destinations.ErrTableChanged
		}
		finder := newValueFinder(c.repairs.repairs, v.digester)
		if err := v.findStoredValues(ctx, c, finder); err != nil {
			return nil, err
		}
		finders = append(finders, finder)
	}

	partitions := found.tables[0].partitions
	v.progress.begin(target.options.Name, "reading the values to repair", 0)
	err = v.readPartitions(ctx, partitions, func(_ int, records []*kgo.Record) error {
		v.progress.advance(int64(len(records)))
		return translator.Translate(ctx, records, func(event applier.Translation) { finders[event.Table].offerEvent(event) })
	})
	return finders, err
}

// findStoredValues reads the table again if a wrong row has no event that could name its key.
func (v *verifier) findStoredValues(ctx context.Context, c *collector, finder *valueFinder) error {
	if len(finder.inRows) == 0 {
		return nil
	}
	keyValues := make([]typing.Value, len(c.keyColumns))
	err := v.dest.Read(ctx, c.table, destinations.Selection{}, func(row destinations.StoredRow) error {
		for i, column := range c.keyColumns {
			keyValues[i] = row.Values[column]
		}
		for column, value := range row.Values {
			if value.IsSet() && value.Kind() != c.table.Columns[column].Type.Kind {
				row.Values[column] = typing.Value{} // no write could send it
			}
		}
		key := v.digester.key(keyValues)
		finder.offer(finder.inRows[key], key, row.Values)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read table %q: %w", c.table.Name, err)
	}
	return nil
}

func rowsOf(repairs []*repair) []cdc.Row {
	rows := make([]cdc.Row, len(repairs))
	for i, r := range repairs {
		rows[i] = r.row
	}
	return rows
}
