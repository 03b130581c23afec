package conformance

import (
	"slices"
	"strconv"

	"tailrace/cdc"
	"tailrace/typing"
)

// keyModel is the ordering rule for one key, one change at a time, with no folding and no SQL.
type keyModel struct {
	seen, deleted bool
	stamp         cdc.Stamp
	values        []typing.Value
}

func (k *keyModel) apply(c cdc.Change) {
	next := c.Stamp
	crossed := next.Partition != k.stamp.Partition && min(next.Partition, k.stamp.Partition) == cdc.NoPartition
	later := crossed || next.Partition == k.stamp.Partition && next.Offset > k.stamp.Offset
	order := next.Position.Compare(k.stamp.Position)
	switch {
	case c.Op == cdc.Tombstone && k.deleted:
		return
	case !k.seen, order > 0, order == 0 && (crossed || next.Offset > k.stamp.Offset):
	case later && (next.Position.None() || k.stamp.Loose):
		next.Position = k.stamp.Position
		next.Loose = true
	default:
		return
	}
	if !k.seen || k.deleted && c.Op == cdc.Upsert {
		k.values = make([]typing.Value, len(c.Values))
	}
	for i, v := range c.Values {
		if !v.IsUnchanged() {
			k.values[i] = v
		}
	}
	k.seen = true
	k.deleted = c.Op != cdc.Upsert
	k.stamp = next
}

var stampColumns = []string{"_cdc_position", "_cdc_partition", "_cdc_offset", "_cdc_loose"}

func (k *keyModel) stampCells() []string {
	return row(k.stamp.Position.String(), strconv.Itoa(int(k.stamp.Partition)), strconv.FormatInt(k.stamp.Offset, 10), strconv.FormatBool(k.stamp.Loose))
}

// cells are the key's values and stamp, as the mirror should show them.
func (k *keyModel) cells(softDelete bool) []string {
	var values Rows
	_ = values.Row(k.values)
	shown := slices.Concat(values.Cells[0], k.stampCells())
	if softDelete {
		shown = append(shown, strconv.FormatBool(k.deleted))
	}
	return shown
}
