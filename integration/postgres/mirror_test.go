//go:build e2e

package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// mirror is one instance's view of a table, whose key is the first of its fields.
type mirror struct {
	dest       destinations.Destination
	name       string
	fields     []typing.Field
	softDelete bool
	table      schemaevo.Table
}

func field(name string, kind typing.Kind) typing.Field {
	return typing.Field{Name: name, Type: typing.Type{Kind: kind}}
}

var idAndNote = []typing.Field{field("id", typing.Int), field("note", typing.String)}

func newMirror(t testing.TB, dest destinations.Destination, name string, fields ...typing.Field) *mirror {
	t.Helper()
	m := &mirror{dest: dest, name: name, fields: fields}
	must(t, m.evolve(t.Context(), schemaevo.Arrival{}))
	return m
}

// evolve describes and changes the table until it can take the arrival, as the applier does.
func (m *mirror) evolve(ctx context.Context, arrival schemaevo.Arrival) (err error) {
	arrival.NewID, arrival.Key, arrival.SoftDelete = rand.Text(), []string{m.fields[0].Name}, m.softDelete
	arrival.Fields = append(arrival.Fields, m.fields...)
	for {
		if m.table, err = m.dest.Describe(ctx, m.name); err != nil {
			return err
		}
		plan, err := schemaevo.Evolve(m.table, arrival, m.dest.Rules())
		if err != nil || plan.Empty() {
			return err
		}
		if err := m.dest.Evolve(ctx, plan); err != nil {
			return err
		}
	}
}

// change has n as its position and its offset.
func change(op cdc.Op, n int, values ...typing.Value) cdc.Change {
	return cdc.Change{Op: op, Stamp: cdc.Stamp{Position: cdc.Position{A: uint64(n)}, Offset: int64(n)}, Values: values}
}

func note(n, id int, text string) cdc.Change {
	return change(cdc.Upsert, n, typing.NewInt(int64(id)), typing.NewString(text))
}

func deletion(n, id int) cdc.Change { return change(cdc.Delete, n, typing.NewInt(int64(id))) }

// write leaves unchanged the columns for which a change has no value.
func (m *mirror) write(ctx context.Context, changes ...cdc.Change) (applied int64, err error) {
	fold := cdc.NewFold(m.table.KeyIndexes(), m.softDelete)
	for _, c := range changes {
		for c.Values = append([]typing.Value{}, c.Values...); len(c.Values) < len(m.table.Columns); {
			c.Values = append(c.Values, typing.Unchanged())
		}
		if keep, err := m.table.Floor.Screen(&c, m.softDelete); err != nil {
			return 0, err
		} else if keep {
			fold.Add(c)
		}
	}
	for _, rows := range fold.Rounds() {
		result, err := m.dest.Write(ctx, destinations.Batch{Table: m.table, Rows: rows})
		if applied += result.Applied; err != nil {
			return applied, err
		}
	}
	return applied, nil
}

// apply is write, which starts over if the table has changed.
func (m *mirror) apply(ctx context.Context, changes ...cdc.Change) error {
	for {
		if _, err := m.write(ctx, changes...); !errors.Is(err, destinations.ErrTableChanged) {
			return err
		}
		if err := m.evolve(ctx, schemaevo.Arrival{}); err != nil {
			return err
		}
	}
}

func (a account) wantNotes(t *testing.T, table, want string) {
	t.Helper()
	if got := ask(t, "SELECT string_agg(id || '=' || note, ' ' ORDER BY id) FROM %s.%s", a, table); got != want {
		t.Errorf("%s has %q, want %q", table, got, want)
	}
}

// wantError takes a nil class for an error that must have none. No error may quote a private value.
func wantError(t *testing.T, err, class error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "private") {
		t.Fatalf("got %v, want an error with %q and no value", err, part)
	}
	for _, known := range []error{destinations.ErrTransient, destinations.ErrRejected, destinations.ErrTableChanged} {
		if errors.Is(err, known) != errors.Is(class, known) {
			t.Fatalf("got %v, want the class %v", err, class)
		}
	}
}

func await(t *testing.T, format string, arguments ...any) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ask(t, format, arguments...) != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", fmt.Sprintf(format, arguments...))
		}
	}
}

// hold runs a statement in a transaction that stays open until release.
func hold(t *testing.T, format string, arguments ...any) (release func()) {
	t.Helper()
	tx, err := server.Pool.Begin(t.Context())
	must(t, err)
	release = func() { _ = tx.Rollback(context.WithoutCancel(t.Context())) }
	t.Cleanup(release)
	_, err = tx.Exec(t.Context(), fmt.Sprintf(format, arguments...))
	must(t, err)
	return release
}

// aside runs work beside the test, and returns a function that waits for its error.
func aside(work func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error { return <-done }
}
