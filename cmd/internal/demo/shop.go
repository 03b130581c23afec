package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// row has no entry for a column that is NULL.
type row map[string]any

type table struct {
	name    string
	columns []column
	rows    map[int64]row
	ids     []int64
	lastID  int64
}

// shop is the source database, and so the model that the mirror must equal.
type shop struct {
	customers, orders *table
	random            *rand.Rand
	lsn               int64
	unsent, recent    []*kgo.Record
	incidents         []func() string
	hasCoupons        bool
	badEvents         int64
}

func newShop() *shop {
	s := &shop{
		customers: &table{name: "customers", rows: map[int64]row{}, columns: []column{
			{"id", integer}, {"email", text}, {"newsletter", boolean},
		}},
		orders: &table{name: "orders", rows: map[int64]row{}, columns: []column{
			{"id", integer}, {"customer_id", integer}, {"status", text}, {"total", money}, {"placed_at", instant},
		}},
		random: rand.New(rand.NewPCG(1, 2)),
		lsn:    20_000_000,
	}
	s.incidents = []func() string{s.addCoupons, s.restartConnector, s.sendBadEvent}
	for range 10 {
		s.newCustomer()
		s.newOrder()
	}
	return s
}

func (s *shop) tables() []*table { return []*table{s.customers, s.orders} }

func (s *shop) topics() []string { return []string{s.customers.topic(), s.orders.topic()} }

func (s *shop) takeRecords() []*kgo.Record {
	records := s.unsent
	s.unsent = nil
	return records
}

func (s *shop) hasIncidents() bool { return len(s.incidents) > 0 }

func (s *shop) nextIncident() string {
	incident := s.incidents[0]
	s.incidents = s.incidents[1:]
	return incident()
}

func (s *shop) addCoupons() string {
	s.orders.columns = append(s.orders.columns, column{"coupon", text})
	s.hasCoupons = true
	s.newOrder()
	return "orders gets a new column, coupon"
}

func (s *shop) restartConnector() string {
	for _, record := range s.recent {
		s.unsent = append(s.unsent, &kgo.Record{Topic: record.Topic, Key: record.Key, Value: record.Value})
	}
	return fmt.Sprintf("the connector restarts and sends %d old events again", len(s.recent))
}

func (s *shop) sendBadEvent() string {
	s.badEvents++
	s.orders.lastID++
	s.emit(s.orders, "c", s.orders.lastID, row{"id": s.orders.lastID, "placed_at": "last Tuesday"})
	s.recent = s.recent[:len(s.recent)-1] // a restart must not send it again
	return `an order arrives with placed_at = "last Tuesday", which goes to the dead-letter topic`
}

func (s *shop) change() {
	switch n := s.random.IntN(100); {
	case n < 8:
		s.newCustomer()
	case n < 15:
		s.update(s.customers, "newsletter", s.random.IntN(2) == 0)
	case n < 45 || len(s.orders.ids) < 5:
		s.newOrder()
	case n < 94:
		s.update(s.orders, "status", []string{"paid", "packed", "shipped", "delivered"}[s.random.IntN(4)])
	default:
		at := s.pick(s.orders)
		id := s.orders.ids[at]
		s.orders.ids = slices.Delete(s.orders.ids, at, at+1)
		delete(s.orders.rows, id)
		s.emit(s.orders, "d", id, nil)
	}
}

func (s *shop) newCustomer() {
	s.insert(s.customers, row{"email": fmt.Sprintf("customer%d@example.com", s.customers.lastID+1), "newsletter": false})
}

func (s *shop) newOrder() {
	order := row{
		"customer_id": s.customers.ids[s.pick(s.customers)], "status": "placed", "total": 199 + s.random.Int64N(30_000),
		"placed_at": time.Now().UTC().Format("2006-01-02T15:04:05.999999Z"),
	}
	if s.hasCoupons && s.random.IntN(3) == 0 {
		order["coupon"] = "SAVE10"
	}
	s.insert(s.orders, order)
}

// pick favours recent rows, as a real shop's changes do.
func (s *shop) pick(t *table) int { return len(t.ids) - 1 - s.random.IntN(min(len(t.ids), 400)) }

func (s *shop) insert(t *table, r row) {
	t.lastID++
	r["id"] = t.lastID
	t.rows[t.lastID] = r
	t.ids = append(t.ids, t.lastID)
	s.emit(t, "c", t.lastID, r)
}

func (s *shop) update(t *table, column string, value any) {
	id := t.ids[s.pick(t)]
	t.rows[id][column] = value
	s.emit(t, "u", id, t.rows[id])
}

func (s *shop) emit(t *table, op string, id int64, after row) {
	s.lsn += 128
	records := t.records(op, id, after, s.lsn)
	s.unsent = append(s.unsent, records...)
	s.recent = append(s.recent[max(len(s.recent)-500, 0):], records...)
}
