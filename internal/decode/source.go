package decode

import (
	"bytes"
	"errors"
	"fmt"

	"tailrace/internal/decode/scan"
)

// source is what Tailrace needs of an event's source block. The members stay unread until the
// connector is known, since connectors give the same names to different things.
type source struct {
	connector, version, snapshot []byte
	name, db, schema, table      []byte
	millis, micros               []byte
	lsn, sequence                []byte // PostgreSQL
	file, pos, row               []byte // MySQL and MariaDB
	commitLSN, changeLSN, serial []byte // SQL Server
	commitSCN, scn, txSeq        []byte // Oracle
	ord, wallTime                []byte // MongoDB
	captureType                  []byte // Spanner
}

// member finds a member by its name in a source block or as a CloudEvents attribute. It returns nil
// for one that is not needed.
func (s *source) member(name string) *[]byte {
	switch name {
	case "connector":
		return &s.connector
	case "version":
		return &s.version
	case "name":
		return &s.name
	case "db":
		return &s.db
	case "schema":
		return &s.schema
	case "table":
		return &s.table
	case "snapshot":
		return &s.snapshot
	case "ts_ms", "tsms":
		return &s.millis
	case "ts_us", "tsus":
		return &s.micros
	case "lsn":
		return &s.lsn
	case "sequence":
		return &s.sequence
	case "file":
		return &s.file
	case "pos":
		return &s.pos
	case "row":
		return &s.row
	case "commit_lsn", "commitlsn":
		return &s.commitLSN
	case "change_lsn", "changelsn":
		return &s.changeLSN
	case "event_serial_no", "eventserialno":
		return &s.serial
	case "commit_scn", "commitscn":
		return &s.commitSCN
	case "scn":
		return &s.scn
	case "txSeq", "txseq":
		return &s.txSeq
	case "ord":
		return &s.ord
	case "wallTime", "walltime":
		return &s.wallTime
	case "value_capture_type", "valuecapturetype":
		return &s.captureType
	}
	return nil
}

// set takes JSON, or a header's plain text.
func (s *source) set(name string, raw []byte) {
	if member := s.member(name); member != nil && !isNull(raw) {
		*member = unquoted(raw)
	}
}

// unquoted gives nil for null. It leaves escapes in, since they matter to no member of a source.
func unquoted(raw []byte) []byte {
	if len(raw) >= 2 && raw[0] == '"' {
		return raw[1 : len(raw)-1]
	}
	if isNull(raw) {
		return nil
	}
	return raw
}

func (s *source) read(dec *scan.Scanner) error {
	return readFields(dec, func(dec *scan.Scanner, name []byte) error {
		member := s.member(view(name))
		if member == nil {
			return dec.Skip()
		}
		raw, err := dec.Raw()
		*member = unquoted(raw)
		return err
	})
}

type connector uint8

const (
	otherConnector connector = iota
	postgreSQL
	mySQL
	sqlServer
	oracle
	mongoDB
)

// kind returns the connector. If the source does not name it, the members that are present decide.
func (s *source) kind() connector {
	switch string(s.connector) {
	case "postgresql":
		return postgreSQL
	case "mysql", "mariadb":
		return mySQL
	case "sqlserver":
		return sqlServer
	case "oracle":
		return oracle
	case "mongodb":
		return mongoDB
	}
	switch {
	case s.connector != nil:
		return otherConnector
	case s.file != nil && s.pos != nil:
		return mySQL
	case isSQLServerLSN(s.commitLSN):
		return sqlServer
	case s.scn != nil || s.commitSCN != nil:
		return oracle
	case s.ord != nil:
		return mongoDB
	}
	return postgreSQL
}

// isSQLServerLSN tells SQL Server's commit_lsn from Db2's, which is longer, and from Informix's, which is a decimal number.
func isSQLServerLSN(text []byte) bool {
	hasGroups := bytes.IndexByte(text, ':') >= 0
	return hasGroups && len(text) <= len("00000000:00000000:0000") || string(text) == "00"
}

// numberParser reads whole numbers, and collects the errors.
type numberParser struct{ err error }

// read gives 0 for what connectors send when they have no value: nothing, null or a negative number.
func (p *numberParser) read(name string, text []byte) uint64 {
	if isNull(text) || text[0] == '-' {
		return 0
	}
	n, ok := scan.Uint(text)
	if !ok {
		p.fail(name, "a whole number")
	}
	return n
}

func (p *numberParser) fail(name, expected string) {
	p.err = errors.Join(p.err, fmt.Errorf("%q is not %s", name, expected))
}

// sequence reads JSON that may itself be escaped: ["previous commit","change lsn"].
func (p *numberParser) sequence(text []byte) (previousCommit, lsn []byte) {
	if len(text) == 0 {
		return nil, nil
	}
	if text[0] != '[' || text[len(text)-1] != ']' {
		p.fail("sequence", "a list")
		return nil, nil
	}
	previousCommit, lsn, _ = bytes.Cut(text[1:len(text)-1], []byte(","))
	return trimQuotes(previousCommit), trimQuotes(lsn)
}

// trimQuotes takes quotes, backslashes and spaces off both ends.
func trimQuotes(text []byte) []byte {
	extra := func(c byte) bool { return c == '"' || c == '\\' || c == ' ' }
	for len(text) > 0 && extra(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && extra(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// lastMicros ends the year 9999.
const lastMicros = 253_402_300_799_999_999

func (s *source) commitTime(numbers *numberParser) int64 {
	micros := numbers.read("ts_us", s.micros)
	if micros == 0 {
		millis := numbers.read("ts_ms", s.millis)
		if millis <= lastMicros/1000 {
			micros = millis * 1000
		}
	}
	if micros > lastMicros {
		return 0
	}
	return int64(micros)
}
