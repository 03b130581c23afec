package postgres

import (
	"context"
	"regexp"
	"strings"
)

// storedView is a view or a materialized view, as the catalog has it.
type storedView struct {
	// kind is VIEW or MATERIALIZED VIEW, and name is quoted and qualified.
	kind, name       string
	schema, bareName string
	// clauses stand between the name and AS: the access method, options and tablespace.
	clauses   string
	query     string
	owner     string
	comment   string
	populated bool
	// privileges and attachments are statements.
	privileges, attachments []string
}

// viewQuery and the two below find a view by its oid, since Tailrace's role may not look into the view's schema.
const viewQuery = `SELECT CASE c.relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END, format('%I.%I', n.nspname, c.relname), n.nspname, c.relname,
  concat(' USING ' || (SELECT quote_ident(amname) FROM pg_am WHERE oid = c.relam),
    ' WITH (' || (SELECT string_agg(format('%s = %L', option_name, option_value), ', ') FROM pg_options_to_table(c.reloptions)) || ')',
    ' TABLESPACE ' || (SELECT quote_ident(spcname) FROM pg_tablespace WHERE oid = c.reltablespace)),
  rtrim(pg_get_viewdef(c.oid), ';'), quote_ident(pg_get_userbyid(c.relowner)), COALESCE(obj_description(c.oid, 'pg_class'), ''),
  c.relkind = 'm' AND c.relispopulated
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1`

// privilegesQuery gives the statements that leave a new view named $1 with just the grants of view $2. They first
// take back what default privileges may give it, and the owner's own privileges if those were changed.
const privilegesQuery = `WITH v AS (SELECT oid, relowner, COALESCE(relacl, acldefault('r', relowner)) AS acl FROM pg_class WHERE oid = $2),
revoked (grantee) AS (
  SELECT g.grantee FROM pg_default_acl, aclexplode(defaclacl) g WHERE defaclobjtype = 'r'
  UNION SELECT relowner FROM v WHERE NOT acl @> acldefault('r', relowner)),
steps (step, grantee, action) AS (
  SELECT 1, grantee, format('REVOKE ALL ON %s FROM', CAST($1 AS text)) FROM revoked
  UNION ALL
  SELECT CASE WHEN g.is_grantable THEN 3 ELSE 2 END, g.grantee,
    format('GRANT %s ON %s TO', string_agg(g.privilege_type || o.columns, ', ' ORDER BY g.privilege_type, o.columns), CAST($1 AS text))
  FROM v, LATERAL (SELECT '' AS columns, v.acl UNION ALL SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = v.oid) o, aclexplode(o.acl) g
  WHERE g.grantee <> v.relowner OR o.columns <> '' OR g.grantee IN (SELECT grantee FROM revoked)
  GROUP BY g.grantee, g.is_grantable)
SELECT concat_ws(' ', action, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE quote_ident(pg_get_userbyid(grantee)) END, CASE step WHEN 3 THEN 'WITH GRANT OPTION' END)
FROM steps ORDER BY step, grantee`

// attachmentsQuery gives the statements that make what is dropped along with view $2, whose name is $1, and the comments.
const attachmentsQuery = `WITH v AS (SELECT CAST($2 AS oid) AS oid),
parts (classid, objid, statement) AS (
  SELECT i.tableoid, i.oid, pg_get_indexdef(i.oid) FROM v JOIN pg_index ON indrelid = v.oid JOIN pg_class i ON i.oid = indexrelid
  UNION ALL SELECT t.tableoid, t.oid, pg_get_triggerdef(t.oid) FROM v JOIN pg_trigger t ON tgrelid = v.oid
  UNION ALL SELECT r.tableoid, r.oid, rtrim(pg_get_ruledef(r.oid), ';') FROM v JOIN pg_rewrite r ON ev_class = v.oid AND rulename <> '_RETURN'
  UNION ALL SELECT s.tableoid, s.oid, pg_get_statisticsobjdef(s.oid) FROM v JOIN pg_statistic_ext s ON stxrelid = v.oid
  UNION ALL SELECT d.tableoid, d.oid, format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s', CAST($1 AS text), attname, pg_get_expr(adbin, adrelid))
    FROM v JOIN pg_attrdef d ON adrelid = v.oid JOIN pg_attribute ON attrelid = v.oid AND attnum = adnum)
SELECT statement FROM (
  SELECT 1 AS step, statement FROM parts
  UNION ALL
  SELECT 2, format('COMMENT ON %s %s IS %L', CASE WHEN d.objsubid > 0 THEN 'COLUMN' ELSE upper(replace(o.type, ' object', '')) END, o.identity, d.description)
  FROM (SELECT classid, objid FROM parts UNION ALL SELECT CAST(CAST('pg_class' AS regclass) AS oid), oid FROM v) p
  JOIN pg_description d ON d.classoid = p.classid AND d.objoid = p.objid, pg_identify_object(d.classoid, d.objoid, d.objsubid) o) steps
ORDER BY step, statement`

func (tx transaction) readView(ctx context.Context, oid uint32) (v storedView, err error) {
	err = tx.QueryRow(ctx, viewQuery, oid).Scan(&v.kind, &v.name, &v.schema, &v.bareName, &v.clauses, &v.query, &v.owner, &v.comment, &v.populated)
	if err != nil {
		return v, err
	}
	v.privileges, err = tx.texts(ctx, privilegesQuery, v.name, oid)
	if err != nil {
		return v, err
	}
	v.attachments, err = tx.texts(ctx, attachmentsQuery, v.name, oid)
	return v, err
}

// create returns the statements that make the view, with its owner and grants.
func (v storedView) create() []string {
	create := "CREATE " + v.kind + " " + v.name + v.clauses + " AS " + v.query
	if v.kind != "VIEW" {
		create += " WITH NO DATA"
	}
	return append([]string{create, "ALTER " + v.kind + " " + v.name + " OWNER TO " + v.owner}, v.privileges...)
}

// finish returns the statements that follow once all views exist, since a rule may name a later one.
// A refresh runs the view's query as its owner, where CREATE would run it as whoever repairs the table.
func (v storedView) finish() []string {
	if !v.populated {
		return v.attachments
	}
	return append([]string{"REFRESH MATERIALIZED VIEW " + v.name}, v.attachments...)
}

// quotedOrSpace matches a literal, a quoted name, or a run of white space.
var quotedOrSpace = regexp.MustCompile(`(?:\bE)?(?:'[^']*')+|"[^"]*"|\s+`)

var escapeBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`)

// onOneLine lets a statement pass through a log unchanged.
func onOneLine(statement string) string {
	return quotedOrSpace.ReplaceAllStringFunc(statement, func(match string) string {
		switch {
		case strings.TrimSpace(match) == "":
			return " "
		case match[0] == 'E':
			return escapeBreaks.Replace(match)
		case match[0] == '\'' && strings.ContainsAny(match, "\n\r\t"):
			return "E" + escapeBreaks.Replace(strings.ReplaceAll(match, `\`, `\\`))
		}
		return match
	})
}
