// Package routing says in which schema, and under which name, a destination keeps a table and its side tables.
//
// A mirror whose side tables are in another schema bears a mark that names that schema. So they are found
// whatever the settings are by then.
package routing

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tailrace/config"
	"tailrace/destinations"
)

// sideSuffixes name what goes to the side schema. Views and history tables are for readers, and stay with their mirror.
var sideSuffixes = []string{destinations.MetadataSuffix, destinations.DeletesSuffix, destinations.ChangesSuffix}

// Schemas places the tables of one destination. Its copies share what Locate has found. It is safe for concurrent use.
type Schemas struct {
	// Database holds every schema. It is empty if SQL need not name it.
	Database string
	// Default is the catalog's name for the default schema.
	Default string
	// BareDefault says that SQL names the default schema without quotes.
	BareDefault bool
	// Spell gives the catalog's name for any other schema.
	Spell func(schema string) string

	routing config.Routing
	// sides maps each located table to the schema of its side tables, or to "" if they are beside it.
	sides *sync.Map
}

// New returns Schemas that spell names as they are given.
func New(database, defaultSchema string, routing config.Routing) Schemas {
	asGiven := func(schema string) string { return schema }
	return Schemas{Database: database, Default: defaultSchema, Spell: asGiven, routing: routing, sides: &sync.Map{}}
}

// Place is where a table is. Any suffix is still to be added to its name.
type Place struct{ Schema, Table string }

// Place returns the place of a mirror or, with a suffix, of its side table or view. Side tables are
// taken to be beside their mirror until Locate has run.
func (s Schemas) Place(table, suffix string) Place {
	side := s.SideOf(table)
	if side != "" && slices.Contains(sideSuffixes, suffix) {
		return s.inSideSchema(table, side)
	}
	schema, name := s.routing.Split(table)
	if schema == "" {
		return Place{s.Default, name}
	}
	return Place{s.Spell(schema), name}
}

// PlaceWithSuffix is Place for a name that has its suffix already, as has the result.
func (s Schemas) PlaceWithSuffix(name string) Place {
	_, isMirror := s.sides.Load(name)
	for _, suffix := range sideSuffixes {
		table, hasSuffix := strings.CutSuffix(name, suffix)
		if hasSuffix && !isMirror {
			place := s.Place(table, suffix)
			return Place{place.Schema, place.Table + suffix}
		}
	}
	return s.Place(name, "")
}

// ForNewSideTables returns the place that the settings give to the side tables of a new table.
func (s Schemas) ForNewSideTables(table string) Place {
	if side := s.configuredSide(table); side != "" {
		return s.inSideSchema(table, side)
	}
	return s.Place(table, "")
}

func (s Schemas) configuredSide(table string) string {
	side := s.Spell(s.routing.SideSchema)
	if strings.EqualFold(side, s.Place(table, "").Schema) {
		return ""
	}
	return side
}

// plainSchema matches a name that cannot run into the two underscores that follow it.
var plainSchema = regexp.MustCompile(`^_?[A-Za-z0-9]+(_[A-Za-z0-9]+)*$`)

// inSideSchema begins the name with the mirror's schema, even the default one, since deployments with different
// defaults may share a side schema. These names are a stored format.
func (s Schemas) inSideSchema(table, side string) Place {
	mirror := s.Place(table, "")
	prefix := mirror.Schema
	if !plainSchema.MatchString(prefix) || s.Spell(prefix) != prefix {
		sum := sha256.Sum256([]byte(strings.ToLower(prefix)))
		prefix = fmt.Sprintf("%s_%x", prefix, sum[:4])
	}
	return Place{side, prefix + "__" + mirror.Table}
}

// SideOf returns the schema in which Locate last found the table's side tables, or "" if they are beside it.
func (s Schemas) SideOf(table string) string {
	stored, _ := s.sides.Load(table)
	side, _ := stored.(string)
	return side
}

// Needed lists the schemas that a located table uses, other than the default one.
func (s Schemas) Needed(table string) []string {
	schemas := []string{s.Place(table, "").Schema, s.Place(table, destinations.MetadataSuffix).Schema}
	return slices.DeleteFunc(slices.Compact(schemas), func(schema string) bool { return schema == s.Default })
}

// CannotCreate is the error for a missing schema that the role may not make.
func CannotCreate(schema, cause, statement string) error {
	return fmt.Errorf("schema %q is missing, and cannot be made (%s): have an administrator run %s", schema, cause, statement)
}
