package tablewriter

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/events"
	"tailrace/dlq"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/metrics"
)

// conclude completes the checkpoints, reports values that did not land as they were sent, and counts the events.
func (w *Writer) conclude(f *flush) Result {
	for _, b := range f.Batches {
		if w.main.table.ID != "" {
			b.After.Destination = w.env.Destination.String()
			b.After.Table = w.main.name
			b.After.TableID = w.main.table.ID
		}
		b.After.HistoryID = ""
		if w.history != nil {
			b.After.HistoryID = w.history.table.ID
		}
	}

	counts := metrics.Events{Folded: f.folded}
	var createdWithPlaceholder, replaced int64
	for i := range f.events {
		e := &f.events[i]
		switch {
		case e.IsBad():
			counts.DeadLettered++
		case e.Ignored:
			counts.Ignored++
		default:
			replaced += int64(e.Replaced)
			if e.IsUnfilledCreate() {
				createdWithPlaceholder++
			}
		}
	}
	total := int64(len(f.events))
	counts.Applied = min(f.changedRows, total-counts.Total())
	counts.Stale = total - counts.Total()

	// The destination counts every unchanged value that it finds NULL, which an untouched column may rightly be.
	if events.Any(f.events, func(e *events.Event) bool { return e.UnchangedMayBeNull }) {
		f.missingToast = 0
	}
	w.reportMissingToast(max(createdWithPlaceholder, f.missingToast))
	w.reportReplaced(replaced)
	return Result{Events: f.events, Counts: counts}
}

func (w *Writer) reportMissingToast(rows int64) {
	if rows == 0 || !w.WritesMirror() {
		return
	}
	w.count(func(m *metrics.Table) { m.MissingToast += rows })
	w.log.Warn("TOAST or other values came as unchanged where the mirror has none, and are left NULL; take a snapshot to fill them, "+
		"and in PostgreSQL set REPLICA IDENTITY FULL if the table's keys change", zap.Int64("rows", rows))
}

func (w *Writer) reportReplaced(values int64) {
	if values == 0 {
		return
	}
	w.count(func(m *metrics.Table) { m.Replaced += values })
	w.log.Info("values beyond their columns' range were replaced", zap.Int64("values", values), zap.String("policy", string(w.options.OutOfRange)))
}

// observe adds a flush that has succeeded to the metrics.
func (w *Writer) observe(f *flush, counts metrics.Events, letters []dlq.Letter, written time.Time) {
	var bytes int64
	for _, b := range f.Batches {
		bytes += b.Bytes
	}
	monitor := w.env.Monitor
	monitor.ObserveFlush(w.options.Name, len(f.events), bytes, written.Sub(f.started))
	for i := range f.events {
		e := &f.events[i]
		if e.IsPending() {
			monitor.ObserveEvent(e.CommitTime, e.Record.Timestamp.UnixMicro(), written.UnixMicro())
		}
	}
	w.count(func(m *metrics.Table) {
		m.Events.Add(counts)
		if f.writes[w.main] > 0 {
			m.LastWrite = written.UTC()
		}
		for _, letter := range letters {
			m.Reasons[string(letter.Reason)]++
		}
		if len(letters) > 0 {
			last := letters[len(letters)-1]
			m.LastError = fmt.Sprintf("dead-lettered %s (%s: %v)", kafkaconn.DescribeRecord(last.Original), last.Reason, last.Cause)
			m.LastErrorAt = written.UTC()
		}
	})
}
