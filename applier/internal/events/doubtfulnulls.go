package events

import "go.uber.org/zap"

// warnOfDoubtfulNulls warns, once for each column, of a NULL that may stand for an unchanged TOAST value.
// It takes the event as it was decoded, before the user's options change its columns.
func (r *Reader) warnOfDoubtfulNulls(e *Event) {
	for _, index := range e.Row.Shape.ColumnsWithoutPlaceholder() {
		column := e.Row.Shape.Fields[index].Name
		value := e.Row.Values[index]
		isNull := !value.IsSet() && !value.IsUnchanged()
		if !isNull || r.doubtfulColumns[column] {
			continue
		}
		r.doubtfulColumns[column] = true
		if r.options.Keeps(column) {
			r.log.Warn("an update without a before image has NULL in a column whose unchanged TOAST values Debezium may also send as NULL, "+
				"so a large value may have been overwritten; unless the source table has it, set REPLICA IDENTITY FULL and take a snapshot",
				zap.String("column", column))
		}
	}
}
