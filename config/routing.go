package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Routing says which schemas a destination uses besides its default one. The zero value uses none.
//
// A table outside the default schema is named "schema.table" everywhere: in Table.Name, in calls to a
// destination, in metrics and in commits. Split gives the two parts of such a name. To name a table of
// Tailrace's own in the side schema, call InSideSchema.
type Routing struct {
	// Enabled says that some setting names a schema. If none does, a dot is part of a table's own name.
	Enabled bool
	// SideSchema is where new tables keep their side tables. If it is empty, those lie beside the table.
	SideSchema string
}

// Split returns a table's schema, which is empty for the default one, and its name within that schema.
func (r Routing) Split(name string) (schema, table string) {
	schema, table, isQualified := strings.Cut(name, ".")
	if !r.Enabled || !isQualified {
		return "", name
	}
	return schema, table
}

// InSideSchema names a table in the side schema, or in the default one if there is none.
func (r Routing) InSideSchema(table string) string { return qualify(r.SideSchema, table) }

func qualify(schema, table string) string {
	if schema == "" {
		return table
	}
	return schema + "." + table
}

// DefaultSchema returns the name of the schema or dataset that takes a table for which no other is set.
func (c Config) DefaultSchema() string {
	switch c.Destination {
	case "bigquery":
		return c.BigQuery.Dataset
	case "postgres":
		return c.Postgres.Schema
	case "snowflake":
		if strings.HasPrefix(c.Snowflake.Schema, `"`) {
			return strings.ReplaceAll(strings.Trim(c.Snowflake.Schema, `"`), `""`, `"`)
		}
		return strings.ToUpper(c.Snowflake.Schema)
	}
	return "main"
}

// route returns a table's schema and its full name. The default schema is left out of both, so that a table has one name.
func (c Config) route(schema, table string) (routedTo, name string) {
	if strings.EqualFold(schema, c.DefaultSchema()) {
		return "", table
	}
	return schema, qualify(schema, table)
}

// Renamed returns the options with a name that the user gave. One without a schema stays in the options' schema.
func (c Config) Renamed(options Table, name string) Table {
	schema, table := c.Routing.Split(name)
	if schema == "" {
		schema = options.Schema
	}
	options.Schema, options.Name = c.route(schema, table)
	return options
}

// CheckSchema returns an error if the destination cannot have the table's schema. Load cannot check this in
// full, since the name may come from a topic.
func (c Config) CheckSchema(t Table) error {
	// The side tables of such a table would have the same names as those of a table in another schema.
	schema, table := c.Routing.Split(t.Name)
	isInSideSchema := c.Routing.SideSchema != "" && strings.EqualFold(cmp.Or(schema, c.DefaultSchema()), c.Routing.SideSchema)
	if isInSideSchema && strings.Contains(table, "__") {
		return fmt.Errorf("table %q is in the side schema, where a name with two underscores in a row stands for a table of another schema: "+
			"give the table another name or schema, or change %sSIDE_SCHEMA", t.Name, prefix)
	}
	if t.Schema == "" {
		return nil
	}
	if err := c.checkSchemaName(t.Schema); err != nil {
		return fmt.Errorf("table %q cannot be in schema %q: %w; change %sTARGET_SCHEMA, or give the table a schema option", t.Name, t.Schema, err, prefix)
	}
	return nil
}

// bigQuerySideDataset is what a label can hold. A mirror names its side dataset in one.
var bigQuerySideDataset = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func (c Config) checkSchemaName(name string) error {
	lower := strings.ToLower(name)
	isForbidden := func(r rune) bool { return strings.ContainsRune(`."{}`, r) || unicode.IsControl(r) }
	if strings.ContainsFunc(name, isForbidden) || !utf8.ValidString(name) {
		return errors.New("give one name, without dots, quotes, braces or control characters")
	}
	if lower == "information_schema" {
		return errors.New("the warehouse keeps that name for itself")
	}
	switch c.Destination {
	case "bigquery":
		if !bigQueryDataset.MatchString(name) || len(name) > 1024 {
			return errors.New("a BigQuery dataset's name has up to 1024 letters, digits and underscores")
		}
	case "postgres":
		if len(name) > 63 || strings.HasPrefix(name, "pg_") {
			return errors.New("a PostgreSQL schema's name has up to 63 bytes, and does not begin with pg_")
		}
	case "snowflake":
		if utf8.RuneCountInString(name) > 255 {
			return errors.New("a Snowflake schema's name has up to 255 characters")
		}
	default:
		database, _, _ := strings.Cut(strings.TrimLeft(filepath.Base(c.DuckDB.Path), "."), ".")
		if slices.Contains([]string{"pg_catalog", "temp", "system"}, lower) {
			return errors.New("DuckDB keeps that name for itself")
		}
		if strings.EqualFold(name, database) {
			return errors.New("DuckDB names the database after its file, and cannot tell a schema of the same name from it")
		}
	}
	return nil
}

func parseSchema(text string) (string, error) {
	if text == "" {
		return "", errors.New("give the schema's name")
	}
	return text, TableName(text).check()
}

// routing reads the side schema, and checks each schema that can be known without asking Kafka.
func (env *environment) routing(cfg Config) Routing {
	routing := Routing{SideSchema: env.text("SIDE_SCHEMA", "")}
	if routing.SideSchema != "" {
		routing.Enabled = true
		env.checkSideSchema(cfg, routing.SideSchema)
	}
	dottedName := ""
	if strings.Contains(string(cfg.TableName), ".") {
		dottedName = prefix + "TABLE_NAME"
	}
	before := len(env.problems)
	for _, r := range cfg.Tables.currentRules() {
		var alone Table
		r.apply(&alone)
		if strings.Contains(alone.Name, ".") {
			dottedName = r.origin
		}
		if alone.Schema == "" {
			continue
		}
		routing.Enabled = true
		if err := cfg.checkSchemaName(TableName(alone.Schema).For(sampleTopic)); err != nil {
			env.problems = append(env.problems, fmt.Errorf("%s: schema %q: %w", r.origin, alone.Schema, err))
		}
	}
	if routing.Enabled && dottedName != "" {
		env.problems = append(env.problems, fmt.Errorf("%s: a table's name cannot have a dot once a target or side schema is set, "+
			"since it would read as schema.table; give the schema in %sTARGET_SCHEMA or the option schema", dottedName, prefix))
	}
	cfg.Routing = routing
	templatesAreValid := len(env.problems) == before
	for _, topic := range cfg.Kafka.Topics {
		if err := cfg.CheckSchema(cfg.TableFor(topic)); err != nil && templatesAreValid && cfg.Subscribes(topic) {
			env.problems = append(env.problems, err)
		}
	}
	return routing
}

func (env *environment) checkSideSchema(cfg Config, name string) {
	if err := cfg.checkSchemaName(name); err != nil {
		env.reject("SIDE_SCHEMA", name, err.Error())
	} else if cfg.Destination == "bigquery" && !bigQuerySideDataset.MatchString(name) {
		env.reject("SIDE_SCHEMA", name, "use up to 63 lower-case letters, digits and underscores, since each mirror names this dataset in a label")
	}
}
