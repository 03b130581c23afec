//go:build e2e

package chaos

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// proxy stands between one instance and PostgreSQL, and reads enough of the protocol to know a write and a merge.
type proxy struct {
	listener net.Listener
	// armed is the trap that waits for its moment.
	armed atomic.Pointer[trap]
}

// moment is a message that a trap can wait for.
type moment int

const (
	otherMoment moment = iota
	// committingWrite commits a batch, whether it is appended or written to the table itself.
	committingWrite
	// applyingMerge follows the removal of the waiting changes.
	applyingMerge
	committingMerge
)

// transaction is what a connection's transaction has done with a changes table so far.
type transaction int

const (
	noChanges transaction = iota
	appendedChanges
	tookChanges
)

// session follows the queries of one connection.
type session struct {
	transaction transaction
	// table is the one that the transaction writes. The progress table does not count.
	table     string
	onHistory bool
}

func (s *session) next(query []byte) moment {
	has := func(text string) bool { return bytes.Contains(query, []byte(text)) }
	if bytes.HasPrefix(query, []byte("BEGIN")) {
		*s = session{}
	}
	for _, d := range designs {
		if s.table == "" && has(`"`+d.name) {
			s.table = d.name
		}
	}
	s.onHistory = s.onHistory || has(historySuffix)
	switch {
	case has(changesSuffix) && has("COPY "):
		s.transaction = appendedChanges
	case has(changesSuffix) && has("DELETE FROM "):
		s.transaction = tookChanges
	}
	commits := bytes.HasSuffix(query, []byte("COMMIT\x00"))
	switch {
	case s.transaction == tookChanges && has("MERGE INTO"):
		return applyingMerge
	case s.transaction == tookChanges && commits:
		return committingMerge
	case commits && (s.transaction == appendedChanges || has("MERGE INTO")):
		return committingWrite
	}
	return otherMoment
}

// trap catches one message.
type trap struct {
	moment moment
	// mirrorOnly lets writes to a history table by.
	mirrorOnly bool
	// cut closes the connection in place of passing on the answer to COMMIT.
	cut bool
	// table is the caught message's.
	table string
	// caught is closed when the message is held. It goes on if release gives true, and is lost otherwise.
	caught  chan struct{}
	release chan bool
	// landed gives whether the server committed it.
	landed chan bool
}

func newTrap(at moment) *trap {
	return &trap{moment: at, caught: make(chan struct{}), release: make(chan bool, 1), landed: make(chan bool, 1)}
}

func startProxy() (*proxy, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp4", postgres.Addr.String())
	if err != nil {
		return
	}
	var sprung atomic.Pointer[trap]
	settle := func(landed bool) (cut bool) {
		t := sprung.Swap(nil)
		if t != nil {
			t.landed <- landed
		}
		return t != nil && t.cut && landed
	}
	var answers sync.WaitGroup
	answers.Go(func() {
		defer client.Close()
		relay(client, server, 1, func(kind byte, body []byte) bool {
			if committed := kind == 'C' && string(body) == "COMMIT\x00"; committed || kind == 'E' {
				return !settle(committed)
			}
			return true
		})
	})
	var queries session
	relay(server, client, 0, func(kind byte, body []byte) bool {
		if kind != 'Q' {
			return true
		}
		now := queries.next(body)
		t := p.armed.Load()
		if t == nil || !t.catches(now, queries) || !p.armed.CompareAndSwap(t, nil) {
			return true
		}
		t.table = queries.table
		sprung.Store(t)
		close(t.caught)
		return <-t.release
	})
	server.Close()
	answers.Wait()
	settle(false)
}

func (t *trap) catches(now moment, s session) bool {
	return now == t.moment && s.table != "" && (!t.mirrorOnly || !s.onHistory)
}

// relay copies messages until pass refuses one or a side closes. The first has kindBytes of kind,
// since a client's lacks it.
func relay(to io.Writer, from io.Reader, kindBytes int, pass func(kind byte, body []byte) bool) {
	reader := bufio.NewReaderSize(from, 64<<10)
	var message bytes.Buffer
	for ; ; kindBytes = 1 {
		header, err := reader.Peek(kindBytes + 4)
		if err != nil {
			return
		}
		message.Reset()
		if _, err := io.CopyN(&message, reader, int64(kindBytes)+int64(binary.BigEndian.Uint32(header[kindBytes:]))); err != nil {
			return
		}
		if !pass(message.Bytes()[0], message.Bytes()[kindBytes+4:]) {
			return
		}
		if _, err := message.WriteTo(to); err != nil {
			return
		}
	}
}
