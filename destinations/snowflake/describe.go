package snowflake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/destinations/internal/readonly"
	"tailrace/destinations/internal/routing"
	"tailrace/internal/rebuild"
	"tailrace/internal/remedy"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// The comment on a mirror's position column gives its ID. It is set by the statement that makes the
// column, so it tells the table's own metadata from what a dropped table left behind.
const (
	positionColumn = "_CDC_POSITION"
	idComment      = "Tailrace table "
)

// catalog is what DESCRIBE TABLE says. A missing table has no columns.
type catalog struct {
	columns []schemaevo.Column
	id      string
	// side is the schema that a mirror's mark names.
	side string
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

func describeTable(table string) statement { return sqlf("DESCRIBE TABLE %s", table) }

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
		if row["name"] == markedColumn {
			c.side = routing.MarkIn(row["comment"])
		}
	}
	return c, err
}

// description is a table, with the catalog and the metadata row from which it was built.
type description struct {
	table    schemaevo.Table
	mirror   catalog
	metadata metadataRow
}

func (d *destination) Describe(ctx context.Context, name string) (table schemaevo.Table, err error) {
	if err := checkTableName(d.schema.ForNewSideTables(name).Table); err != nil {
		return table, err
	}
	// A table is described when one of its partitions is assigned. The last owner wrote in another
	// session, whose commits only a new session is sure to see.
	defer d.writers.renew(d.schema.tables(name).mirror)
	err = d.inSession(ctx, d.fresh, "describe", name, func(s *session) error {
		s.limit = shortLimit(d.cfg.StatementTimeout)
		names, now, err := s.locateAndDescribe(ctx, d.schema, name)
		table = now.table
		if err != nil || table.ID == "" {
			return err
		}
		return s.checkKey(ctx, names, table)
	})
	return table, err
}

// describe reads the table metadata before and after the catalog, and starts again if it has changed.
func (s *session) describe(ctx context.Context, names tables, name string) (now description, err error) {
	now.table.Name = name
	if now.metadata, err = s.readMetadata(ctx, names); err != nil {
		return now, err
	}
	now.mirror, err = s.catalog(ctx, names.mirror)
	if err != nil || len(now.mirror.columns) == 0 {
		now.table = now.table.Inherit(now.metadata.text)
		return now, err
	}
	again, err := s.readMetadata(ctx, names)
	if err != nil {
		return now, err
	}
	if again.text != now.metadata.text {
		return s.describe(ctx, names, name)
	}
	stored := ""
	// A copy of a mirror may have lost the comment.
	idMatches := now.mirror.id == "" || now.mirror.id == rebuild.FirstID(now.metadata.tableID)
	if now.mirror.has(positionColumn) && idMatches {
		stored = now.metadata.text
	}
	if stored != "" && len(now.metadata.renaming) > 0 {
		if s.readOnly {
			return now, readonly.HalfRenamed(name)
		}
		if err := s.finishRenaming(ctx, names, now.metadata); err != nil {
			return now, err
		}
		return s.describe(ctx, names, name)
	}
	now.table, _, err = destinations.Restore(name, now.mirror.columns, stored)
	now.table = now.table.Inherit(now.metadata.text)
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
			return fmt.Errorf("table %s or its column %q is gone, so old events could bring deleted rows back: %s", names.deletes, key.Name, remedy.DropAndRebuild)
		}
		if !canHoldKey(kept, key) {
			return fmt.Errorf("key column %q is %s in table %q and %s in %s: give it the same type in both",
				key.Name, key.Native, table.Name, kept.Native, names.deletes)
		}
	}
	return nil
}

// canHoldKey reports whether a column of the remembered deletes takes every value of the mirror's key column.
func canHoldKey(kept, key schemaevo.Column) bool {
	_, keptSize, _ := splitType(kept.Native)
	_, keySize, _ := splitType(key.Native)
	return kept.Name == key.Name && kept.Type == key.Type && keptSize >= keySize && !collated(kept.Native)
}
