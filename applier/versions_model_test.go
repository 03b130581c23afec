package applier

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/cdc"
)

const (
	versionedKeys = 4
	// firstSecond is the Unix time that `at` counts from. The model's clock shows its LSN.
	firstSecond = 1_700_000_000
	// stillOpen is the end of a current version. whenWritten is that of one which a tombstone closed, since it has no time.
	stillOpen, whenWritten = 0, 999_999
)

type versionedRow struct{ n, big, status string }

type modelVersion struct {
	versionedRow
	from, to int
}

// keyTrace is where a key's latest event went.
type keyTrace struct {
	lsn       int
	partition int32
	loose     bool
}

// modelStep is one statement's records, or else a prune.
type modelStep struct {
	records []*kgo.Record
	prune   *cdc.Truncate
}

// versionsModel is a PostgreSQL table, its connector, and the versions that the connector has made known.
// It shares no code with Tailrace.
type versionsModel struct {
	random *rand.Rand
	lsn    int
	rows   map[int]versionedRow
	// statusSince is the LSN at which the column with a default was added, or 0.
	statusSince int
	versions    map[int][]modelVersion
	traces      map[int]keyTrace

	partitions int32
	nextOffset map[int32]int64
	steps      []modelStep
	// repeatable are the statements that the connector may send again.
	repeatable [][]*kgo.Record
	// prune waits for the operator. It removes the keys that have had no event since its position.
	prune *cdc.Truncate
}

func newVersionsModel(random *rand.Rand, statements int) *versionsModel {
	m := &versionsModel{
		random: random, lsn: 10, rows: map[int]versionedRow{}, versions: map[int][]modelVersion{}, traces: map[int]keyTrace{},
		partitions: 1, nextOffset: map[int32]int64{},
	}
	m.send(m.insert(0))
	for i := range statements {
		m.lsn += 10
		if i == statements/3 {
			m.statusSince = m.lsn
			m.send(m.insert(versionedKeys))
			continue
		}
		m.step()
	}
	return m
}

func (m *versionsModel) step() {
	id := m.random.IntN(versionedKeys)
	other := m.random.IntN(versionedKeys)
	row, isLive := m.rows[id]
	_, otherIsLive := m.rows[other]
	trace := m.traces[id]
	staysInPartition := trace.partition == m.partitionOf(id)
	// An event from before the new column cannot have it.
	hasPresentColumns := trace.lsn > m.statusSince
	switch choice := m.random.IntN(30); {
	case choice == 0:
		m.partitions++
		m.repeatable = nil
	case choice <= 2:
		m.repeat()
	case choice == 3:
		m.truncate()
	case choice <= 10 && m.prune != nil:
		m.runPrune()
	case choice <= 7:
		m.loseSlot(id)
	case !isLive:
		m.send(m.insert(id))
	case choice <= 14 && !otherIsLive:
		m.changeKey(id, other)
	case choice <= 16 && staysInPartition && !trace.loose && hasPresentColumns: // a stale event that the history has never seen
		stale := m.record("u", id, trace.lsn-1, versionedRow{"-1", "stale", "stale"}, false)
		m.send(at(trace.lsn-1, stale))
	case choice <= 18 && staysInPartition: // compaction has removed the delete
		m.remove(id, whenWritten)
		m.send(tombstone(id))
		m.repeatable = nil
	case choice <= 23:
		row.n = fmt.Sprint(m.lsn)
		m.send(m.upsert("u", id, m.lsn, row, true))
	case choice <= 27:
		m.send(m.upsert("u", id, m.lsn, m.newRow(), false))
	default:
		m.send(m.delete(id)...)
	}
}

func (m *versionsModel) newRow() versionedRow {
	row := versionedRow{n: fmt.Sprint(m.lsn), big: fmt.Sprint("big", m.lsn), status: "new"}
	if m.random.IntN(4) == 0 {
		row.big = "<null>"
	}
	if m.statusSince > 0 {
		row.status = []string{"new", "paid", "<null>"}[m.random.IntN(3)]
	}
	return row
}

func (m *versionsModel) record(op string, id, lsn int, row versionedRow, bigIsUnchanged bool) *kgo.Record {
	text := func(value string) string { return strings.Replace(`"`+value+`"`, `"<null>"`, "null", 1) }
	big := text(row.big)
	if bigIsUnchanged && big != "null" {
		big = unchanged
	}
	values := fmt.Sprintf(`"n":%s,"big":%s`, row.n, big)
	fields := []string{`"field":"n","type":"int64"`, `"field":"big","type":"string","optional":true`}
	if m.statusSince > 0 {
		values += `,"status":` + text(row.status)
		fields = append(fields, withDefault("new")+`,"optional":true`)
	}
	return described(change(op, id, lsn, values), fields...)
}

func (m *versionsModel) upsert(op string, id, lsn int, row versionedRow, bigIsUnchanged bool) *kgo.Record {
	m.rows[id] = row
	m.traces[id] = keyTrace{lsn: lsn, partition: m.partitionOf(id), loose: op == "r" || lsn < m.traces[id].lsn}
	known := m.versions[id]
	last := len(known) - 1
	changesNothing := last >= 0 && known[last].to == stillOpen && known[last].versionedRow == row
	if !changesNothing {
		if last >= 0 && (known[last].to == stillOpen || known[last].to == whenWritten) {
			known[last].to = m.lsn
		}
		m.versions[id] = append(known, modelVersion{versionedRow: row, from: m.lsn})
	}
	return at(m.lsn, m.record(op, id, lsn, row, bigIsUnchanged))
}

func (m *versionsModel) insert(id int) *kgo.Record {
	return m.upsert("c", id, m.lsn, m.newRow(), false)
}

func (m *versionsModel) remove(id, second int) {
	delete(m.rows, id)
	known := m.versions[id]
	if last := len(known) - 1; last >= 0 && known[last].to == stillOpen {
		known[last].to = second
	}
}

func (m *versionsModel) delete(id int) []*kgo.Record {
	m.remove(id, m.lsn)
	return []*kgo.Record{at(m.lsn, change("d", id, m.lsn, "")), tombstone(id)}
}

func (m *versionsModel) changeKey(from, to int) {
	create := m.upsert("c", to, m.lsn, m.rows[from], true)
	records := m.delete(from)
	records[0].Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: create.Key}}
	create.Headers = []kgo.RecordHeader{{Key: "__debezium.oldkey", Value: records[0].Key}}
	m.send(append(records, create)...)
}

func (m *versionsModel) truncate() {
	for id := range m.versions {
		m.remove(id, m.lsn)
	}
	m.prune = nil
	m.send(at(m.lsn, truncate(m.lsn)))
}

// loseSlot changes rows unseen, and takes a snapshot while a transaction that updates the given key is open.
func (m *versionsModel) loseSlot(id int) {
	position := cdc.Position{A: uint64(m.lsn - 10), B: math.MaxUint64}
	m.prune = &cdc.Truncate{Stamp: cdc.Stamp{Position: position}, CommitTime: int64(firstSecond+m.lsn) * 1_000_000}
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		switch m.random.IntN(4) {
		case 0:
			delete(m.rows, key)
		case 1:
			m.send(m.upsert("r", key, m.lsn, m.newRow(), false))
		default:
			m.send(m.upsert("r", key, m.lsn, m.rows[key], false))
		}
	}
	if row, isLive := m.rows[id]; isLive {
		m.lsn += 10
		row.n = fmt.Sprint(m.lsn)
		m.send(m.upsert("u", id, m.lsn-13, row, true))
	}
	m.repeatable = nil
}

func (m *versionsModel) runPrune() {
	for id, trace := range m.traces {
		if uint64(trace.lsn) <= m.prune.Stamp.Position.A {
			m.remove(id, int(m.prune.CommitTime/1_000_000-firstSecond))
		}
	}
	m.steps = append(m.steps, modelStep{prune: m.prune})
	m.prune = nil
}

func (m *versionsModel) repeat() {
	for _, records := range m.repeatable[max(len(m.repeatable)-1-m.random.IntN(6), 0):] {
		m.produce(records)
	}
}

func (m *versionsModel) partitionOf(id int) int32 { return int32(7*id+11) % m.partitions }

func (m *versionsModel) send(records ...*kgo.Record) {
	m.repeatable = append(m.repeatable, records)
	m.produce(records)
}

func (m *versionsModel) produce(records []*kgo.Record) {
	var step modelStep
	for _, r := range records {
		record := *r
		id := 0 // for a truncate, which has no key
		_, _ = fmt.Sscanf(string(record.Key), `{"id":%d}`, &id)
		record.Partition = m.partitionOf(id)
		record.Offset = m.nextOffset[record.Partition]
		m.nextOffset[record.Partition]++
		step.records = append(step.records, &record)
	}
	m.steps = append(m.steps, step)
}

// allVersions gives the query for every version, and its right answer.
func (m *versionsModel) allVersions() (query, want string) {
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(m.versions)) {
		for _, v := range m.versions[id] {
			lines = append(lines, fmt.Sprintf("%d,%s,%s,%s,%d,%d,%t", id, v.n, v.big, v.status, v.from, v.to, v.to == stillOpen))
		}
	}
	query = fmt.Sprintf(`SELECT id, n, big, status, CAST(epoch(_cdc_valid_from) - %d AS BIGINT),
  CAST(least(coalesce(epoch(_cdc_valid_to) - %[1]d, %d), %d) AS BIGINT), _cdc_is_current
FROM orders__versions ORDER BY id, _cdc_valid_from`, firstSecond, stillOpen, whenWritten)
	return query, strings.Join(lines, " ")
}
