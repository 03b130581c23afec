package verify

import (
	"slices"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/internal/lineage"
	"tailrace/schemaevo"
)

// settingsCheck keeps a repair from undoing what run wrote under a mask, an exclusion or an epoch that
// verify was not given. To verify, such rows look wrong, and they would look right afterwards.
type settingsCheck struct {
	// highestEpoch is the highest in verify's settings.
	highestEpoch    uint32
	hasUnknownEpoch bool
	unhidden        []unhiddenColumn
}

// unhiddenColumn is one that run has masked or excluded at some time, and that verify's settings leave in clear.
type unhiddenColumn struct {
	index int
	// inClearThrough has each shard's highest position of a row that has its event's value in clear.
	inClearThrough map[*shard]cdc.Position
}

// newSettingsCheck is for table, which is main or its history. Only main has the lineage.
func newSettingsCheck(table, main schemaevo.Table, options config.Table, settings config.Tables) (check settingsCheck, err error) {
	_, check.highestEpoch = settings.EpochEntries()
	rules := lineage.Rules{Options: options}
	known, err := lineage.Of(main, rules)
	if err != nil {
		return check, err
	}
	for i, column := range table.Columns {
		if known.HasHidden(column.Source) && !rules.Hides(column.Source) {
			check.unhidden = append(check.unhidden, unhiddenColumn{index: i, inClearThrough: map[*shard]cdc.Position{}})
		}
	}
	return check, nil
}

func (s *settingsCheck) noteRow(of *shard, row *entry, o outcome) {
	position := row.stamp.Position
	if position.Epoch > s.highestEpoch {
		s.hasUnknownEpoch = true
	}
	if o != matching && o != movedOn {
		return
	}
	for i := range s.unhidden {
		column := &s.unhidden[i]
		if row.cells[column.index].digest != null && !column.isInClearAt(of, position) {
			column.inClearThrough[of] = position
		}
	}
}

func (c unhiddenColumn) isInClearAt(of *shard, position cdc.Position) bool {
	through, hasRow := c.inClearThrough[of]
	return hasRow && position.Compare(through) <= 0
}

// obstacleTo must come after all rows have been noted.
func (s *settingsCheck) obstacleTo(r *repair) obstacle {
	reveals := func(column unhiddenColumn) bool {
		return r.values[column.index].digest != null && !column.isInClearAt(r.shard, r.row.Stamp.Position)
	}
	switch {
	case s.hasUnknownEpoch:
		return unknownEpoch
	case slices.ContainsFunc(s.unhidden, reveals):
		return revealsHiddenValue
	}
	return noObstacle
}
