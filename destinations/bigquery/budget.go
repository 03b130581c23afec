package bigquery

import "time"

// minimumBilled is what BigQuery charges at least for each table of each statement.
const minimumBilled = 10 << 20

// budget spreads a day's bytes billed over the day. It is a leaky bucket that holds an hour's worth.
type budget struct {
	perSecond float64
	level     float64
	at        time.Time
}

// newBudget divides by 26 hours, because a day can spend both what leaks in 24 hours and what the
// bucket holds. Even when it overflows, the bucket holds two hours' worth at most.
func newBudget(dailyBytes int64) budget {
	return budget{perSecond: float64(dailyBytes) / (26 * time.Hour).Seconds()}
}

func (b *budget) spend(billed int64) {
	now := time.Now()
	b.level = max(b.level-now.Sub(b.at).Seconds()*b.perSecond, 0) + float64(billed)
	b.at = now
}

// pause returns how long a table must wait after a write that was billed so many bytes.
//
// The pause is proportional to the cost, so all tables have the same ceiling on bytes a second, and
// the most expensive reach it first. The ceiling falls as the bucket fills. With a full bucket, each
// table gets an equal share of the budget. With an overfull one it gets less, until the excess is gone.
func (b *budget) pause(billed int64, tables int) time.Duration {
	fullness := b.level / (b.perSecond * time.Hour.Seconds())
	seconds := float64(billed) / b.perSecond * float64(tables) * min(fullness*fullness, 2)
	// The limit only keeps a Duration from overflowing.
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}
