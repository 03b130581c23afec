package snowflake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sf "github.com/snowflakedb/gosnowflake/v2"

	"tailrace/destinations"
)

// A turn is a transaction that has a mirror and its side tables to itself.
//
// A statement sees only what was committed before it began, so a MERGE that waited for a lock may
// not know what the holder inserted or deleted. A turn does its waiting in an UPDATE of the record's
// one row. Its other statements begin with that lock held, after every earlier turn has committed.
type turn struct{ record string }

// token stands among a statement's parameters for the turn's token, which is new for each attempt.
type token struct{}

func withToken(script []statement) []statement {
	script, value := slices.Clone(script), rand.Text()
	for i := range script {
		script[i].args = slices.Clone(script[i].args)
		for j, arg := range script[i].args {
			if arg == (token{}) {
				script[i].args[j] = value
			}
		}
	}
	return script
}

// held is a condition that is true only inside the turn. Its parameter is the token. Each change
// depends on it, because a transaction that Snowflake has aborted leaves the session in autocommit.
func (t turn) held() string { return "EXISTS (SELECT 1 FROM " + t.record + " WHERE TURN = ?)" }

// script wraps body in the turn. It fails with a division by zero, and commits nothing, unless the
// record met the condition at the start and the query faults, if there is one, finds no row at the end.
func (t turn) script(condition statement, body []statement, faults string) []statement {
	check := plain("SELECT 1 / COUNT(*) FROM %s WHERE TURN = ?", t.record).with(token{})
	if faults != "" {
		check.text += " AND NOT EXISTS (\n" + faults + "\n)"
	}
	lock := plain("UPDATE %s SET TURN = ? WHERE %s", t.record, condition.text).with(append([]any{token{}}, condition.args...)...)
	return slices.Concat([]statement{plain("BEGIN TRANSACTION"), lock}, body, []statement{check, plain("COMMIT")})
}

// closingSteps are the check and the COMMIT.
const closingSteps = 2

func joined(script []statement) (whole statement) {
	texts := make([]string, len(script))
	for i, st := range script {
		texts[i], whole.args = st.text, append(whole.args, st.args...)
	}
	whole.text = strings.Join(texts, ";\n")
	return whole
}

// transact runs a turn's script and returns the count of the last statement of its body.
//
// The script goes as one request, so that a writer that is killed or paused leaves no lock behind.
// Snowflake reports any failure inside such a request under one code, so one that fails is repeated
// a statement at a time, to learn the real code.
func (s *session) transact(ctx context.Context, script []statement) (int64, error) {
	results, err := s.request(sf.WithMultiStatement(ctx, len(script)), joined(withToken(script)))
	if together := err; codeOf(err) != 0 && !errors.Is(err, destinations.ErrTransient) {
		if results, err = s.stepThrough(ctx, withToken(script)); err == nil {
			s.log.Warn("a transaction failed as one request and succeeded as several: " + together.Error())
		}
	}
	switch {
	case err != nil:
		// Ending the session rolls back too, but the driver does not say whether it managed to.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = s.exec(ctx, plain("ROLLBACK"))
		return 0, err
	case len(results) != len(script):
		return 0, fmt.Errorf("%w: Snowflake answered %d of %d statements", destinations.ErrTransient, len(results), len(script))
	}
	return results[len(results)-closingSteps-1].total(), nil
}

// commitWindow is less than the five idle minutes after which Snowflake aborts a transaction. A
// COMMIT that came later than that could succeed with nothing to commit.
const commitWindow = 4 * time.Minute

func (s *session) stepThrough(ctx context.Context, script []statement) (results []rowSet, err error) {
	if err := s.exec(ctx, plain("ROLLBACK")); err != nil {
		return nil, err
	}
	var checked time.Time
	for i, st := range script {
		if i == len(script)-closingSteps {
			checked = time.Now()
		}
		result, err := s.run(ctx, st)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	if time.Since(checked) > commitWindow {
		return nil, fmt.Errorf("%w: the transaction was idle for so long that Snowflake may have aborted it", destinations.ErrTransient)
	}
	return results, nil
}
