//go:build e2e

package postgres

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/integration/internal/stack"
	"tailrace/internal/conformance"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// proxy stands between an instance and the server. Once it has passed on a request that holds the armed
// text, it passes nothing more, either way. To the server that is a client stopped by SIGSTOP.
type proxy struct {
	net.Listener
	armed  atomic.Pointer[string]
	frozen chan struct{}
	// thaw says whether the connection goes on, or is cut.
	thaw chan bool
}

func newProxy(t *testing.T) *proxy {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	p := &proxy{Listener: listener, frozen: make(chan struct{}, 1), thaw: make(chan bool)}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(t, client)
		}
	}()
	return p
}

func (p *proxy) serve(t *testing.T, client net.Conn) {
	defer client.Close()
	upstream, err := net.Dial("tcp4", server.Addr.String())
	if err != nil {
		return
	}
	defer upstream.Close()
	var gate sync.Mutex
	go func() {
		_, _ = io.Copy(writerFunc(func(answer []byte) (int, error) {
			gate.Lock()
			defer gate.Unlock()
			return client.Write(answer)
		}), upstream)
		_ = client.Close()
	}()
	_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
		if text := p.armed.Load(); text == nil || !bytes.Contains(request, []byte(*text)) {
			return upstream.Write(request)
		}
		p.armed.Store(nil)
		gate.Lock()
		defer gate.Unlock()
		n, err := upstream.Write(request)
		p.frozen <- struct{}{}
		select {
		case goOn := <-p.thaw:
			if goOn {
				return n, err
			}
		case <-t.Context().Done():
		}
		return n, client.Close()
	}), client)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// freezeIn returns when work has sent the text.
func (p *proxy) freezeIn(text string, work func() error) (wait func() error) {
	p.armed.Store(&text)
	wait = aside(work)
	<-p.frozen
	return wait
}

func TestWriteIsRepeatedAfterItsCommitWentUnanswered(t *testing.T) {
	a, p := newAccount(t), newProxy(t)
	m := newMirror(t, a.open(t, a.url(p.Addr())), "orders", idAndNote...)
	batch := []cdc.Change{note(1, 1, "once"), deletion(2, 2)}
	wait := p.freezeIn("COMMIT\x00", func() error { return m.apply(t.Context(), batch...) })
	await(t, "SELECT count(*) = 1 FROM %s.orders", a)
	p.thaw <- false
	wantError(t, wait(), destinations.ErrTransient, "")
	if applied, err := m.write(t.Context(), batch...); err != nil || applied != 0 {
		t.Errorf("the repeat applied %d rows: %v", applied, err)
	}
	a.wantNotes(t, "orders", "1=once")
}

func TestFrozenWriterHoldsNobodyUp(t *testing.T) {
	for step, text := range map[string]string{"in its COPY": "FROM STDIN", "in its MERGE": "MERGE INTO"} {
		t.Run(step, func(t *testing.T) {
			a, p := newAccount(t), newProxy(t)
			zombie := newMirror(t, a.open(t, a.url(p.Addr()), "TAILRACE_POSTGRES_IDLE_TIMEOUT=1h"), "orders", idAndNote...)
			owner := newMirror(t, a.open(t), "orders", idAndNote...)
			old := []cdc.Change{note(1, 1, "old"), note(2, 2, "old"), deletion(3, 3)}
			wait := p.freezeIn(text, func() error { return zombie.apply(t.Context(), old...) })
			must(t, owner.apply(t.Context(), append(old, note(4, 1, "new"), deletion(5, 2), note(6, 3, "new"))...))
			must(t, owner.evolve(t.Context(), schemaevo.Arrival{Fields: []typing.Field{field("added", typing.Int)}}))
			p.thaw <- true
			must(t, wait())
			a.wantNotes(t, "orders", "1=new 3=new")
		})
	}
}

func TestFrozenSchemaChangeIsRolledBack(t *testing.T) {
	a, p := newAccount(t), newProxy(t)
	owner := newMirror(t, a.open(t), "orders", idAndNote...)
	zombie := newMirror(t, a.open(t, a.url(p.Addr()), "TAILRACE_POSTGRES_IDLE_TIMEOUT=2s"), "orders", idAndNote...)
	wait := p.freezeIn("ADD COLUMN", func() error {
		return zombie.evolve(t.Context(), schemaevo.Arrival{Fields: []typing.Field{field("added", typing.Int)}})
	})
	must(t, owner.apply(t.Context(), note(1, 1, "written")))
	p.thaw <- true
	wantError(t, wait(), destinations.ErrTransient, "")
	if must(t, owner.evolve(t.Context(), schemaevo.Arrival{})); len(owner.table.Columns)+len(owner.table.Others) != 2 {
		t.Errorf("the table is %+v", owner.table)
	}
}

func TestTroubleAtTheServerIsTransient(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t, "TAILRACE_POSTGRES_LOCK_TIMEOUT=100ms"), "orders", idAndNote...)
	write := func() error { return m.apply(t.Context(), note(1, 1, "private")) }

	release := hold(t, "LOCK TABLE %s.orders", a)
	wantError(t, write(), destinations.ErrTransient, "TAILRACE_POSTGRES_LOCK_TIMEOUT")
	release()

	patient := *m
	patient.dest = a.open(t)
	release = hold(t, "LOCK TABLE %s.orders", a)
	wait := aside(func() error { return patient.apply(t.Context(), note(1, 1, "private")) })
	await(t, "SELECT bool_or(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE usename = '%s' AND wait_event_type = 'Lock'", a)
	wantError(t, wait(), destinations.ErrTransient, "")
	release()

	exec(t, "ALTER ROLE %s CONNECTION LIMIT 0", a)
	m.dest = a.open(t)
	wantError(t, write(), destinations.ErrTransient, "53300")

	exec(t, "ALTER ROLE %s CONNECTION LIMIT -1; ALTER ROLE %[1]s SET default_transaction_read_only = on", a)
	wantError(t, write(), destinations.ErrTransient, "25006")
	exec(t, "ALTER ROLE %s RESET ALL", a) // which, like a failover, only new connections see
	must(t, write())

	nobody, err := stack.FreeAddrs(1)
	must(t, err)
	m.dest = a.open(t, a.url(nobody[0]))
	wantError(t, write(), destinations.ErrTransient, "refused")
}

func TestMissingPrivilegesStopAndAreProbed(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", idAndNote...)
	prober := m.dest.(destinations.Prober)
	_, err := prober.Probe(t.Context())
	must(t, err)
	for _, table := range []string{"orders", "missing"} {
		_, err = prober.ProbeTable(t.Context(), table)
		must(t, err)
	}

	exec(t, "ALTER TABLE %s.orders ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", a)
	wantError(t, m.apply(t.Context(), note(1, 1, "private")), nil, "42501")
	_, err = prober.ProbeTable(t.Context(), "orders")
	wantError(t, err, nil, "row security")

	exec(t, "ALTER TABLE %s.orders DISABLE ROW LEVEL SECURITY, OWNER TO postgres; REVOKE CREATE ON SCHEMA %[1]s FROM %[1]s", a)
	wantError(t, m.apply(t.Context(), note(1, 1, "private")), nil, "tailrace check")
	_, err = prober.ProbeTable(t.Context(), "orders")
	wantError(t, err, nil, "OWNER TO "+string(a))
	wantError(t, err, nil, "GRANT SELECT, INSERT, UPDATE, DELETE")
	_, err = prober.Probe(t.Context())
	wantError(t, err, nil, "GRANT USAGE, CREATE")

	m.dest = a.open(t, "TAILRACE_POSTGRES_SCHEMA=missing")
	wantError(t, m.evolve(t.Context(), schemaevo.Arrival{}), nil, "TAILRACE_POSTGRES_SCHEMA")
	_, err = m.dest.(destinations.Prober).Probe(t.Context())
	wantError(t, err, nil, "CREATE SCHEMA missing")

	_, err = a.open(t, account("stranger:private").url(server.Addr)).Describe(t.Context(), "orders")
	wantError(t, err, nil, "check the user and password")
}

func TestUsersStatementLeavesNoMarkOnLaterCalls(t *testing.T) {
	a := newAccount(t)
	m := newMirror(t, a.open(t), "orders", idAndNote...)
	for n, statement := range []string{"SET default_transaction_read_only = on", "DISCARD ALL", "BEGIN", "SELECT * FROM orders"} {
		must(t, m.dest.Query(t.Context(), statement, &conformance.Rows{}))
		must(t, m.apply(t.Context(), note(n+1, 1, statement)))
		a.wantNotes(t, "orders", "1="+statement)
	}
	wantError(t, m.dest.Query(t.Context(), "copy orders from stdin", &conformance.Rows{}), nil, "psql")
}
