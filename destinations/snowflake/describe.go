package snowflake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// The comment on a mirror's position column gives its ID. It is set by the statement that makes the
// column, so it tells the table's own record from one that a dropped table left behind.
const (
	positionColumn = "_CDC_POSITION"
	idComment      = "Tailrace table "
)

// catalog is what DESCRIBE TABLE says. A missing table has no columns.
type catalog struct {
	columns []schemaevo.Column
	id      string
}

func (c catalog) find(name string) (schemaevo.Column, bool) {
	i := slices.IndexFunc(c.columns, func(c schemaevo.Column) bool { return schemaevo.NormalizeName(c.Name) == schemaevo.NormalizeName(name) })
	if i < 0 {
		return schemaevo.Column{}, false
	}
	return c.columns[i], true
}

func (c catalog) has(name string) bool {
	_, found := c.find(name)
	return found
}

func describeTable(table string) statement { return plain("DESCRIBE TABLE %s", table) }

func (s *session) catalog(ctx context.Context, table string) (c catalog, err error) {
	rows, err := s.run(ctx, describeTable(table))
	if codeOf(err) == codeMissingObject {
		return c, nil
	}
	for _, row := range rows {
		c.columns = append(c.columns, schemaevo.Column{Name: row["name"], Type: parseType(row["type"]), Native: row["type"]})
		if id, ours := strings.CutPrefix(row["comment"], idComment); ours && row["name"] == positionColumn {
			c.id = id
		}
	}
	return c, err
}

// state is a table with what it was read from.
type state struct {
	table  schemaevo.Table
	mirror catalog
	record record
}

func (d *destination) Describe(ctx context.Context, name string) (table schemaevo.Table, err error) {
	if err := checkTableName(name); err != nil {
		return table, err
	}
	names := d.schema.tables(name)
	// A newly assigned partition is described first, and its last owner wrote in another session.
	defer d.writers.renew(names.mirror)
	err = d.inSession(ctx, d.fresh, "describe", name, func(s *session) error {
		now, err := s.state(ctx, names, name)
		if table = now.table; err != nil || table.ID == "" {
			return err
		}
		return s.checkKey(ctx, names, table)
	})
	return table, err
}

// state reads the record before and after the catalog, so that the two belong together.
func (s *session) state(ctx context.Context, names tables, name string) (now state, err error) {
	now.table.Name = name
	if now.record, err = s.record(ctx, names); err != nil {
		return now, err
	}
	if now.mirror, err = s.catalog(ctx, names.mirror); err != nil || len(now.mirror.columns) == 0 {
		now.table = now.table.Inherit(now.record.text)
		return now, err
	}
	if again, err := s.record(ctx, names); err != nil {
		return now, err
	} else if again.text != now.record.text {
		return s.state(ctx, names, name)
	}
	stored := ""
	// A copy of a mirror may have lost the comment.
	if now.mirror.has(positionColumn) && (now.mirror.id == "" || now.mirror.id == now.record.tableID) {
		stored = now.record.text
	}
	if stored != "" && len(now.record.renaming) > 0 {
		if err := s.finishRenaming(ctx, names, now.record); err != nil {
			return now, err
		}
		return s.state(ctx, names, name)
	}
	now.table, _, err = destinations.Restore(name, now.mirror.columns, stored)
	now.table = now.table.Inherit(now.record.text)
	return now, err
}

// checkKeyTypes refuses a key that Snowflake does not compare as Tailrace does.
func checkKeyTypes(table schemaevo.Table) error {
	for _, key := range table.KeyColumns() {
		if key.Type.Kind == typing.JSON {
			return fmt.Errorf("key column %q of table %q is JSON, and as a VARIANT different keys could match: create the table with that column as a VARCHAR",
				key.Name, table.Name)
		}
		if collated(key.Native) {
			return fmt.Errorf("key column %q of table %q is %s, under which different keys could match: replace it with a column that has no collation",
				key.Name, table.Name, key.Native)
		}
	}
	return nil
}

// checkKey refuses a key that would match the wrong rows, in the mirror or among its deletes.
func (s *session) checkKey(ctx context.Context, names tables, table schemaevo.Table) error {
	if err := checkKeyTypes(table); err != nil || !table.KeepsDeletes() {
		return err
	}
	deletes, err := s.catalog(ctx, names.deletes)
	if err != nil {
		return err
	}
	for _, key := range table.KeyColumns() {
		kept, found := deletes.find(key.Name)
		if !found {
			return fmt.Errorf("table %s or its column %q is gone, so old events could bring deleted rows back: %s", names.deletes, key.Name, schemaevo.RebuildAdvice)
		}
		if !holds(kept, key) {
			return fmt.Errorf("key column %q is %s in table %q and %s in %s: give it the same type in both",
				key.Name, key.Native, table.Name, kept.Native, names.deletes)
		}
	}
	return nil
}

// holds reports whether a column of the table of deletes takes every value of the mirror's.
func holds(kept, key schemaevo.Column) bool {
	_, has, _ := splitType(kept.Native)
	_, needs, _ := splitType(key.Native)
	return kept.Name == key.Name && kept.Type == key.Type && has >= needs && !collated(kept.Native)
}
