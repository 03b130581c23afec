package cdc

// NoPartition is the partition of an event that did not come through Kafka, such as a line of a file.
// Of two events of which only one came through Kafka, the one being written counts as the later to arrive.
const NoPartition = -1

// Stamp is a change's source position and Kafka offset, which order it among the changes of its key.
type Stamp struct {
	Position  Position
	Partition int32
	Offset    int64
	// Loose says that the position cannot be relied on: the change is from an initial snapshot, or has
	// none. A later offset of the same partition overwrites its row, whatever the positions say.
	Loose bool
}

// Beats reports whether a change with this stamp overwrites a stored row. It is the rule of
// docs/ordering.md, which writes run in SQL.
func (s Stamp) Beats(stored Stamp) bool {
	samePartition := s.Partition == stored.Partition
	onlyOneFromKafka := !samePartition && min(s.Partition, stored.Partition) == NoPartition
	higherOffset := s.Offset > stored.Offset

	order := s.Position.Compare(stored.Position)
	if order > 0 {
		return true
	}
	if order == 0 {
		return onlyOneFromKafka || higherOffset
	}
	arrivedLater := onlyOneFromKafka || samePartition && higherOffset
	positionsUnreliable := s.Position.None() || stored.Loose
	return arrivedLater && positionsUnreliable
}

// ascendsTo reports whether next beats every stored row that s beats, and beats s too.
func (s Stamp) ascendsTo(next Stamp) bool {
	arrivedLater := next.Partition == s.Partition && next.Offset > s.Offset
	bothOrNeitherHavePositions := next.Position.None() == s.Position.None()
	return arrivedLater && bothOrNeitherHavePositions && next.Position.Compare(s.Position) >= 0
}
