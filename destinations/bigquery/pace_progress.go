package bigquery

import "time"

const (
	// progressShare is the progress table's part of the budget. An equal share would halve that of a single mirror.
	progressShare = 0.025
	// leastProgressPause holds however large the budget is.
	leastProgressPause = 10 * time.Second
	// leastWriteBilled covers the fence, the table and its remembered deletes.
	leastWriteBilled = 3 * minimumBilled
)

// progressPause returns how long the progress table must wait after work that was billed so many bytes.
func (b *budget) progressPause(billed int64) time.Duration {
	pause := duration(float64(max(billed, leastWriteBilled)) / (b.perSecond * progressShare))
	return max(pause, leastProgressPause)
}
