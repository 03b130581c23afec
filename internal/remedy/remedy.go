// Package remedy has the advice that the errors of several packages end with.
package remedy

const (
	// Rebuild is for errors that only a rebuild fixes.
	Rebuild = "rebuild the table: run `tailrace table rebuild` while Tailrace runs with TAILRACE_ON_TABLE_FAILURE=stop-table, " +
		"and take a Debezium snapshot if the topic no longer holds every row"
	// DropAndRebuild is for a table that cannot even be described.
	DropAndRebuild = "drop the table, and " + Rebuild
)
