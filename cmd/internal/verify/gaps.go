package verify

import (
	"fmt"
	"time"

	"tailrace/schemaevo"
)

// acceptedGapNotes has a note for each topic whose lost events the operator has accepted. No record is
// left that could show what those events changed.
func acceptedGapNotes(table schemaevo.Table) (notes []string) {
	for _, topic := range table.Topics {
		start := table.TopicStarts[topic]
		if start.GapAccepted {
			notes = append(notes, fmt.Sprintf("a gap in topic %q was accepted at %s, so the table may lack changes and keep deleted rows until it is rebuilt",
				topic, time.UnixMilli(start.Since).UTC().Format(time.RFC3339)))
		}
	}
	return notes
}
