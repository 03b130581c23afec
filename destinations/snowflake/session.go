package snowflake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	sf "github.com/snowflakedb/gosnowflake/v2"
	"go.uber.org/zap"
)

// statement is SQL with its parameters, which are all text.
type statement struct {
	text string
	args []any
}

// sqlf formats a statement without parameters.
func sqlf(format string, parts ...any) statement {
	return statement{text: fmt.Sprintf(format, parts...)}
}

func (s statement) with(args ...any) statement { return statement{s.text, args} }

// size is the bytes of the text and the parameters.
func (s statement) size() int {
	size := len(s.text)
	for _, arg := range s.args {
		if text, isText := arg.(string); isText {
			size += len(text)
		}
	}
	return size
}

// withoutRows matches a statement that handles no row values, so that its error cannot quote one.
var withoutRows = regexp.MustCompile(`^(CREATE|ALTER|DROP|DESCRIBE|SHOW|PUT|COMMIT$|ROLLBACK$)`)

// rowSet is a small result, each row by column name. NULL is empty.
type rowSet []map[string]string

// total adds up the counts that a MERGE or an UPDATE answers with.
func (r rowSet) total() (sum int64) {
	for _, row := range r {
		for _, cell := range row {
			n, _ := strconv.ParseInt(cell, 10, 64)
			sum += n
		}
	}
	return sum
}

// session is one Snowflake session, which transactions and temporary tables belong to.
type session struct {
	conn     *sql.Conn
	log      *zap.Logger
	tag      string
	limit    timeLimit
	requests int64
	readOnly bool
	scripts  *scriptSupport
}

func queryTag(action, table string) string {
	tag, _ := json.Marshal(struct { // strings cannot fail
		App    string `json:"app"`
		Action string `json:"action"`
		Table  string `json:"table,omitempty"`
	}{"tailrace", action, table})
	return string(tag)
}

// inWriterSession runs work in the table's own session, once fewer than MaxWriters tables are writing.
func (d *destination) inWriterSession(ctx context.Context, action, table string, work func(*session) error) error {
	mirror := d.schema.tables(table).mirror
	// The turn comes first, so that waiting for the table's session takes neither a slot nor the login's time.
	turn := d.writers.turnOf(mirror)
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	if err := d.writerSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer d.writerSlots.Release(1)
	return d.inSession(ctx, d.writers.of(mirror), action, table, work)
}

// inSession runs work in a session of the pool, and ends the session if work fails. That rolls back,
// drops what was staged, and gets rid of a session that has expired, which the driver would keep.
// Each request has the long time limit, unless work sets another.
func (d *destination) inSession(ctx context.Context, pool *sql.DB, action, table string, work func(*session) error) error {
	loginCtx, cancel := context.WithTimeout(ctx, loginTimeout)
	conn, err := pool.Conn(loginCtx)
	cancel()
	if err != nil {
		return fmt.Errorf("log in to Snowflake: %w", d.login.classify(err))
	}
	defer func() { _ = conn.Close() }()
	s := &session{conn: conn, log: d.log, tag: queryTag(action, table), limit: longLimit(d.cfg.LongStatementTimeout), readOnly: d.readOnly, scripts: &d.scripts}
	if err = work(s); err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return err
}

func (s *session) run(ctx context.Context, st statement) (rowSet, error) {
	results, err := s.request(ctx, st)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func (s *session) exec(ctx context.Context, st statement) error {
	_, err := s.request(ctx, st)
	return err
}

// request returns a result for each statement in the text.
func (s *session) request(ctx context.Context, st statement) ([]rowSet, error) {
	ctx, cancel := context.WithTimeoutCause(sf.WithQueryTag(ctx, s.tag), s.limit.duration, s.limit.exceeded)
	defer cancel()
	s.requests++
	results, err := s.fetch(ctx, st)
	if err != nil && errors.Is(context.Cause(ctx), s.limit.exceeded) {
		return nil, s.limit.exceeded
	}
	if cause, refused := errors.AsType[*sf.SnowflakeError](err); refused && withoutRows.MatchString(st.text) {
		return nil, s.limit.explain(classifyRefusal(cause, messageOf(cause)))
	}
	return results, s.limit.explain(classify(err))
}

// fetch returns the driver's errors as they are.
func (s *session) fetch(ctx context.Context, st statement) (results []rowSet, err error) {
	rows, err := s.conn.QueryContext(ctx, st.text, st.args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for more := true; more; more = rows.NextResultSet() {
		result, err := readSet(rows)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, rows.Err()
}

func readSet(rows *sql.Rows) (result rowSet, err error) {
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(names))
	targets := make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(map[string]string, len(names))
		for i, name := range names {
			row[name] = cells[i].String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}
