package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"tailrace/cdc"
	"tailrace/internal/decode/scan"
	"tailrace/internal/snapshots"
	"tailrace/internal/watermark"
)

// origin says whether an event comes from the source's log or from a snapshot.
type origin uint8

const (
	streamed origin = iota
	initialSnapshot
	incrementalSnapshot
	// unknownOrigin is for a flattened event that has neither its op nor its snapshot flag.
	unknownOrigin
)

func (s *source) origin(op byte) origin {
	flag := string(s.snapshot)
	switch {
	case op == 'u' || op == 'd' || op == 't':
		return streamed
	case op == 'c' && (flag == "incremental" || s.kind() != mySQL):
		return streamed
	case flag == "incremental":
		return incrementalSnapshot
	case op == 'r', flag != "" && flag != "false": // old MySQL connectors send snapshots as inserts
		return initialSnapshot
	case op == 0 && flag == "":
		return unknownOrigin
	}
	return streamed
}

func (from origin) forWatermark(kind connector) watermark.Origin {
	switch {
	case kind == otherConnector: // Vitess and Spanner, for example, read their shards side by side
		return watermark.Unordered
	case from == streamed:
		return watermark.Streamed
	case from == initialSnapshot:
		return watermark.SnapshotRead
	case from == incrementalSnapshot:
		return watermark.IncrementalRead
	}
	return watermark.Untold
}

// log is zero unless the source says enough to rule out SQL Server's databases being taken for one.
func (s *source) log(kind connector) watermark.Log {
	switch {
	case len(s.name) == 0 || s.connector == nil:
		return watermark.Log{}
	case kind != sqlServer:
		return watermark.Log{Connector: view(s.name)}
	case len(s.db) == 0:
		return watermark.Log{}
	}
	return watermark.Log{Connector: view(s.name), Database: view(s.db)}
}

// marker is for a read of an initial or blocking snapshot. The first and the last read of the whole
// snapshot are those of their tables too.
func (s *source) marker() snapshots.Marker {
	switch string(s.snapshot) {
	case "first", "first_in_data_collection":
		return snapshots.FirstRead
	case "last", "last_in_data_collection":
		return snapshots.LastRead
	}
	return snapshots.Read
}

// setPosition gives a change its position in the source's log, and all else that the source block
// says. The change's format and DebeziumOp must be set.
func (s *source) setPosition(c *change) error {
	var numbers numberParser
	from := s.origin(c.DebeziumOp)
	kind := s.kind()
	c.Loose = from == initialSnapshot
	if from == initialSnapshot {
		c.Snapshot = s.marker()
	}
	switch kind {
	case postgreSQL:
		s.setPostgresPosition(c, from, &numbers)
	case mySQL:
		s.setMySQLPosition(c, &numbers)
	case sqlServer:
		s.setSQLServerPosition(c, &numbers)
	case oracle:
		s.setOraclePosition(c, from, &numbers)
	case mongoDB:
		s.setMongoPosition(c, from, &numbers)
	}
	c.CommitTime = s.commitTime(&numbers)
	c.Log = s.log(kind)
	c.Origin = from.forWatermark(kind)
	c.Loose = c.Loose || c.Position.None()
	c.PositionsIncrease = from == streamed && !c.Position.None()
	c.postgres = kind == postgreSQL
	c.sender = s.partialSender(c)
	c.MayHavePlaceholders = kind == postgreSQL || kind == oracle
	return numbers.err
}

// setPostgresPosition does not trust lsn alone: a re-insert can have a lower one than the delete that
// committed before it. An envelope without a sequence is from a connector that has nothing better.
func (s *source) setPostgresPosition(c *change, from origin, numbers *numberParser) {
	isFlattened := c.format != formatEnvelope
	if isFlattened && (s.sequence == nil || from == unknownOrigin) {
		return
	}
	first, second := numbers.sequence(s.sequence)
	previousCommit := numbers.read("sequence", first)
	lsn := numbers.read("lsn", s.lsn)
	if isFlattened && s.lsn == nil {
		lsn = numbers.read("sequence", second)
	}
	switch {
	case from == streamed:
		c.Position = cdc.Position{A: max(previousCommit, lsn), B: lsn}
		c.MayPredateSnapshot = true
		c.HasPreviousCommit = previousCommit != 0
	case previousCommit != 0:
		lastChange, _ := scan.Uint(second) // it does not order events, so it need not be readable
		c.StreamLSN = max(lsn, lastChange)
		c.Position = cdc.Position{A: previousCommit}
		c.Loose = false
	default:
		c.Position = cdc.Position{A: lsn}
		c.Loose = true
	}
}

// setMySQLPosition leaves row out of the order, because it restarts inside a compressed transaction.
func (s *source) setMySQLPosition(c *change, numbers *numberParser) {
	c.Serial[1] = numbers.read("row", s.row)
	if len(s.file) == 0 || s.pos == nil {
		return
	}
	extension := s.file[bytes.LastIndexByte(s.file, '.')+1:]
	file, err := strconv.ParseUint(view(extension), 10, 32)
	if err != nil {
		numbers.fail("file", "the name of a binary log")
	}
	c.Position = cdc.Position{AHigh: uint32(file), A: numbers.read("pos", s.pos)}
}

// setSQLServerPosition leaves change_lsn out of the order, because it can decrease within a transaction.
func (s *source) setSQLServerPosition(c *change, numbers *numberParser) {
	commit := numbers.sqlServerLSN("commit_lsn", s.commitLSN)
	change := numbers.sqlServerLSN("change_lsn", s.changeLSN)
	eventNumber := numbers.read("event_serial_no", s.serial)
	c.Position = cdc.Position{AHigh: uint32(binary.BigEndian.Uint16(commit[:])), A: binary.BigEndian.Uint64(commit[2:])}
	c.Serial = Serial{binary.BigEndian.Uint64(change[:]), uint64(binary.BigEndian.Uint16(change[8:]))<<48 | eventNumber}
}

// sqlServerLSN fills up a short LSN with zeros at its end, since Debezium compares LSNs from their first byte.
// So "00", which a snapshot can have, is no position.
func (p *numberParser) sqlServerLSN(name string, text []byte) (lsn [10]byte) {
	if len(text) == 0 || string(text) == "NULL" {
		return lsn
	}
	decoded, err := hex.AppendDecode(lsn[:0], bytes.ReplaceAll(text, []byte(":"), nil))
	if err != nil || len(decoded) > len(lsn) {
		p.fail(name, "an LSN of at most ten bytes")
	}
	return lsn
}

// setOraclePosition trusts commit_scn from Debezium 3.2, before which it came from per-thread state.
func (s *source) setOraclePosition(c *change, from origin, numbers *numberParser) {
	commit := numbers.read("commit_scn", s.commitSCN)
	scn := numbers.read("scn", s.scn)
	c.Serial[1] = scn
	switch {
	case from == initialSnapshot && commit == 0:
		c.Position.A = scn
	case from == initialSnapshot:
		c.Position.A = commit
	case from == streamed && commit != 0 && s.versionAtLeast(3, 2):
		c.Position = cdc.Position{A: commit, B: numbers.read("txSeq", s.txSeq)}
	}
}

func (s *source) versionAtLeast(major, minor int) bool {
	var has [2]int
	_, err := fmt.Sscanf(view(s.version), "%d.%d", &has[0], &has[1])
	return err == nil && (has[0] > major || has[0] == major && has[1] >= minor)
}

// setMongoPosition needs ts_ms to be the cluster time, to which ord belongs. From Debezium 3.4 it is
// the wall time, and a flattened event does not show which.
func (s *source) setMongoPosition(c *change, from origin, numbers *numberParser) {
	millis := numbers.read("ts_ms", s.millis)
	ord := numbers.read("ord", s.ord)
	c.Serial[1] = ord
	if c.format != formatEnvelope || from != streamed {
		return
	}
	isClusterTime := millis != numbers.read("wallTime", s.wallTime)
	seconds := millis / 1000
	fitsTimestamp := seconds > 0 && max(seconds, ord) <= math.MaxUint32
	if isClusterTime && fitsTimestamp {
		c.Position.A = seconds<<32 | ord
	}
}
