//go:build e2e

package chaos

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	// A few keys change all the time. Most change in a burst, while a window passes over them, and
	// then rarely: a wrong write to one of those is not hidden by a later right one.
	everHotKeys   = 24
	windowKeys    = 200
	changesPerKey = 8

	amountColumn = 1
	notesColumn  = 2
)

// source is the source database, and so the model. It knows nothing of the ordering rule.
type source struct {
	random *rand.Rand
	// lsn is that of the latest statement. All tables share one log.
	lsn int64
	// now is the commit time that changes get, and lastCommit that of the latest.
	now, lastCommit time.Time
	// seen counts statements by their sort.
	seen map[string]int
}

func newSource(seed uint64) *source {
	return &source{random: rand.New(rand.NewPCG(seed, 0)), lsn: 1000, seen: map[string]int{}}
}

// sourceTable says what the mirror and the history table must hold.
type sourceTable struct {
	*source
	design design
	layout *layout
	// values has the rows that exist.
	values map[int][]string
	// mirror has their rows in the warehouse, and those that are soft-deleted.
	mirror map[int]row
	// history has each change's position, operation and values, if the table keeps them.
	history []string
	// deletedAt has the lsn of each deleted key's delete, back to the latest truncate.
	deletedAt map[int]int64
	changes   int
}

func (s *source) newTable(d design) *sourceTable {
	return &sourceTable{
		source: s, design: d, values: map[int][]string{}, mirror: map[int]row{}, deletedAt: map[int]int64{},
		layout: newLayout(column{name: "id", kind: integer}, column{"amount", decimal, 2}, column{name: "notes", kind: text}, column{name: "version", kind: integer}),
	}
}

func (s *sourceTable) pickKey() int {
	windowStart := everHotKeys + s.changes/changesPerKey
	switch roll := s.random.IntN(100); {
	case roll < 10:
		return s.random.IntN(everHotKeys)
	case roll < 12:
		return s.random.IntN(windowStart)
	}
	return windowStart + s.random.IntN(windowKeys)
}

func (s *sourceTable) pickKeyThat(fits func(id int) bool) int {
	for {
		if id := s.pickKey(); fits(id) {
			return id
		}
	}
}

// next runs a statement at random. It returns one change, or the two halves of a key change.
func (s *sourceTable) next() []*change {
	id := s.pickKey()
	if s.values[id] != nil && s.random.IntN(100) < 3 {
		return s.changeKey(id)
	}
	return []*change{s.changeRow(id)}
}

func (s *sourceTable) changeRow(id int) *change {
	deletedAt, wasDeleted := s.deletedAt[id]
	switch roll := s.random.IntN(100); {
	case wasDeleted:
		c := s.begin("re-inserts", 'c')
		if roll < 50 {
			c.lsn = deletedAt - 1 // it was logged first, and waited for the delete to commit
		}
		return s.write(c, id, s.newValues(id))
	case s.values[id] == nil:
		return s.write(s.begin("inserts", 'c'), id, s.newValues(id))
	case roll < 20:
		return s.remove(s.begin("deletes", 'd'), id)
	case roll < 45:
		return s.write(s.begin("whole updates", 'u'), id, s.newValues(id))
	}
	values := s.newValues(id)
	values[notesColumn] = unchanged
	return s.write(s.begin("updates with an unchanged value", 'u'), id, values)
}

// changeKey sets the TOAST value too, since losing an unchanged one in a key change is a documented exception.
func (s *sourceTable) changeKey(oldID int) []*change {
	newID := s.pickKeyThat(func(id int) bool { return s.values[id] == nil })
	deleteHalf := s.begin("key changes", 'd')
	createHalf := deleteHalf
	createHalf.op = 'c'
	deleteHalf.otherKey = strconv.Itoa(newID)
	createHalf.otherKey = strconv.Itoa(oldID)
	return []*change{s.remove(deleteHalf, oldID), s.write(createHalf, newID, s.newValues(newID))}
}

// misfit puts a word in a column that has held only numbers. It leaves the TOAST value alone, since
// losing that with a bad event is a documented exception. It returns nil if the key that it picks has no row.
func (s *sourceTable) misfit(columnName string) *change {
	id := s.pickKey()
	if s.values[id] == nil {
		return nil
	}
	values := s.newValues(id)
	values[notesColumn] = unchanged
	values[s.indexOf(columnName)] = fmt.Sprint("word", s.changes)
	return s.write(s.begin("updates that need an ALTER", 'u'), id, values)
}

func (s *sourceTable) newValues(id int) []string {
	values := make([]string, len(s.layout.columns))
	for i, c := range s.layout.columns {
		switch {
		case i == 0:
			values[i] = strconv.Itoa(id)
		case s.random.IntN(20) == 0:
			values[i] = null
		case c.kind == decimal: // the last digit is not 0, so it needs the whole scale
			values[i] = fmt.Sprintf("%d.%0*d%d", s.random.IntN(1e6), c.scale-1, s.random.Int64N(int64(math.Pow10(c.scale-1))), 1+s.random.IntN(9))
		default:
			values[i] = strconv.Itoa(s.changes + i)
		}
	}
	return values
}

// begin gives a statement its place in the log. Each is a transaction of its own.
func (s *sourceTable) begin(sort string, op byte) change {
	s.seen[sort]++
	s.lsn += 16
	s.lastCommit = s.now
	return change{op: op, layout: s.layout, lsn: s.lsn, previousCommit: s.lsn - 8, committed: s.now}
}

func (s *sourceTable) write(c change, id int, sent []string) *change {
	values := slices.Clone(sent)
	if values[notesColumn] == unchanged {
		values[notesColumn] = s.values[id][notesColumn]
	}
	s.values[id] = values
	s.mirror[id] = row{line: c.position() + " " + s.describe(values)}
	delete(s.deletedAt, id)
	return s.finish(c, id, sent)
}

func (s *sourceTable) remove(c change, id int) *change {
	if s.design.softDeletes {
		s.mirror[id] = row{line: c.position() + " " + s.describe(s.values[id]), deleted: true}
	} else {
		delete(s.mirror, id)
	}
	delete(s.values, id)
	s.deletedAt[id] = c.lsn
	return s.finish(c, id, []string{strconv.Itoa(id)})
}

func (s *sourceTable) truncate() *change {
	for id := range s.values {
		if s.design.softDeletes {
			s.mirror[id] = row{line: s.mirror[id].line, deleted: true}
		} else {
			delete(s.mirror, id)
		}
	}
	clear(s.values)
	clear(s.deletedAt)
	return s.finish(s.begin("truncates", 't'), allKeys, nil)
}

func (s *sourceTable) finish(c change, id int, sent []string) *change {
	s.changes++
	c.id = id
	c.values = sent
	c.result = version{number: s.changes, row: s.mirror[id]}
	if s.design.hasHistory {
		s.history = append(s.history, fmt.Sprintf("%s %c %s", c.position(), c.op, s.describe(sent)))
	}
	return &c
}

// describe leaves out what has no value, so that a row reads the same after columns are added.
func (s *sourceTable) describe(values []string) string {
	var line []byte
	for i, value := range values {
		if value != null && value != unchanged {
			line = append(append(append(append(line, s.layout.columns[i].name...), '='), value...), ' ')
		}
	}
	return string(line)
}

func (s *sourceTable) indexOf(columnName string) int {
	return slices.IndexFunc(s.layout.columns, func(c column) bool { return c.name == columnName })
}

// addColumn returns the name of a new integer column.
func (s *sourceTable) addColumn() string {
	name := fmt.Sprint("added", len(s.layout.columns))
	s.layout = newLayout(append(slices.Clone(s.layout.columns), column{name: name, kind: integer})...)
	return name
}

func (s *sourceTable) alter(index int, edit func(*column)) column {
	columns := slices.Clone(s.layout.columns)
	edit(&columns[index])
	s.layout = newLayout(columns...)
	return columns[index]
}
