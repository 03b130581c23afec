package snowflake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations/internal/readonly"
)

// probe gathers what one session finds.
type probe struct {
	*session
	warnings []string
	problems []error
}

func (d *destination) probe(ctx context.Context, table string, try func(*probe) error) ([]string, error) {
	var p probe
	err := d.inSession(ctx, d.fresh, "check", table, func(s *session) error {
		s.limit = shortLimit(d.cfg.StatementTimeout)
		p.session = s
		return try(&p)
	})
	return p.warnings, errors.Join(append(p.problems, err)...)
}

// Probe relies on a session having no current warehouse or schema unless its role may use them.
func (d *destination) Probe(ctx context.Context) ([]string, error) {
	return d.probe(ctx, "", func(p *probe) error {
		rows, err := p.run(ctx, sqlf("SELECT CURRENT_WAREHOUSE() AS WAREHOUSE_NAME, CURRENT_SCHEMA() AS SCHEMA_NAME"))
		if err != nil {
			return err
		}
		if !rows.has("WAREHOUSE_NAME") {
			p.problems = append(p.problems, errors.New("the session has no warehouse: check TAILRACE_SNOWFLAKE_WAREHOUSE, and grant the role USAGE on it"))
		}
		if !rows.has("SCHEMA_NAME") {
			return errors.New("the session has no schema: check TAILRACE_SNOWFLAKE_DATABASE and _SCHEMA, and grant the role USAGE on both")
		}
		p.require(ctx, "CREATE TABLE", "SCHEMA "+quote(d.schema.Database)+"."+quote(d.schema.Default))
		p.requireGlobalReads(ctx)
		return nil
	})
}

// requireGlobalReads only warns, since one instance's writes overlap only after a kill or a time-out.
func (p *probe) requireGlobalReads(ctx context.Context) {
	const risk = "the guarantees need GLOBAL even with one instance, because writes that overlap, as after a kill or a time-out, " +
		"could double a key or bring back a deleted row: " +
		"as ACCOUNTADMIN, run ALTER ACCOUNT SET READ_CONSISTENCY_MODE = 'GLOBAL'"
	rows, err := p.run(ctx, sqlf("SHOW PARAMETERS LIKE 'READ_CONSISTENCY_MODE' IN ACCOUNT"))
	switch {
	case err != nil || !rows.has("value"):
		p.warnings = append(p.warnings, "cannot tell the account's READ_CONSISTENCY_MODE, which may not be GLOBAL; "+risk)
	case !strings.EqualFold(rows[0]["value"], "GLOBAL"):
		p.warnings = append(p.warnings, "the account's READ_CONSISTENCY_MODE is not GLOBAL; "+risk)
	}
}

func (d *destination) ProbeTable(ctx context.Context, table string) ([]string, error) {
	if err := checkTableName(d.schema.ForNewSideTables(table).Table); err != nil {
		return nil, err
	}
	return d.probe(ctx, table, func(p *probe) error {
		mirror, err := p.catalog(ctx, d.schema.tables(table).mirror)
		if err != nil {
			return err
		}
		if err := p.locate(ctx, d.schema, table, mirror); err != nil {
			return err
		}
		if err := p.requireSchemas(ctx, d.schema, table); err != nil {
			return err
		}
		names := d.schema.tables(table)
		for _, name := range []string{names.mirror, names.deletes, names.metadata} {
			p.require(ctx, "OWNERSHIP", "TABLE "+name)
		}
		metadata, err := p.readMetadata(ctx, names)
		if len(metadata.renaming) > 0 {
			return readonly.HalfRenamed(table)
		}
		return err
	})
}

func (r rowSet) has(column string) bool { return len(r) == 1 && r[0][column] != "" }

// require notes a problem unless the session has the privilege on the object, or there is no such object.
func (p *probe) require(ctx context.Context, privilege, object string) {
	held, err := p.hasPrivilege(ctx, privilege, object)
	switch {
	case held, codeOf(err) == codeMissingObject:
	case err != nil:
		p.warnings = append(p.warnings, fmt.Sprintf("cannot tell whether the role has %s on %s: %v", privilege, object, err))
	default:
		p.problems = append(p.problems, fmt.Errorf("the role lacks %s on %s: grant it, or change TAILRACE_SNOWFLAKE_ROLE", privilege, object))
	}
}

// hasPrivilege asks about each grantee, because a role also has what was granted to the roles under it.
func (p *probe) hasPrivilege(ctx context.Context, privilege, object string) (held bool, unsure error) {
	grants, err := p.run(ctx, sqlf("SHOW GRANTS ON %s", object))
	if err != nil {
		return false, err
	}
	for _, grant := range grants {
		if !slices.Contains([]string{privilege, "OWNERSHIP"}, grant["privilege"]) {
			continue
		}
		if grant["granted_to"] != "ROLE" {
			unsure = fmt.Errorf("it is granted to %s %s, which is not followed", grant["granted_to"], grant["grantee_name"])
			continue
		}
		role := grant["grantee_name"]
		if strings.HasPrefix(role, `"`) {
			role = resolve(role)
		}
		rows, err := p.run(ctx, sqlf("SELECT IFF(IS_ROLE_IN_SESSION('%s'), 'yes', '') AS HELD", literalEscapes.Replace(role)))
		if err != nil || rows.has("HELD") {
			return err == nil, err
		}
	}
	return false, unsure
}
