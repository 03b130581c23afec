// Package verify compares a destination's tables with what the topics imply, and on request repairs them.
// docs/verify.md says what it finds and what it cannot know.
//
// For each table it takes these steps:
//
//  1. Fetch the group's committed offsets, then read every row, then read the topics to their end
//     (verify.go, kafka.go). The order matters beside a running service: every row then includes all
//     committed events of its key, and every event that a row can include gets read.
//  2. Turn each row and each event into an entry, which has hashes in place of values (collect.go,
//     entry.go, digest.go). Sort the entries on disk by key (spill.go).
//  3. For each key, apply its events one at a time, in the source's order and by the rule of
//     docs/ordering.md, without SQL and without folding (expect.go). That gives the versions
//     that its row may be in. There can be several, because an uncommitted event or a dead letter
//     may or may not have been applied.
//  4. Compare the stored row with each version, and keep the best match (keycheck.go, compare.go).
//     A row that matches no version is a finding, unless the events that could explain it are
//     no longer in Kafka. Then it counts as unverifiable, never as matching.
//  5. Count the outcomes, and name a sample of the keys (result.go, report.go).
//  6. For a repair, choose the right version of each wrong key (repairplan.go), read the topics again for
//     its values (repairvalues.go), write it on condition that the row is as it was read, and start over (repair.go).
//
// Events are decoded and cast by the code that `tailrace run` uses. So verify finds a wrong write or
// a change made by hand, but not a mistake in decoding.
package verify
