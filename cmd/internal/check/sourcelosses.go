package check

// sourceLosses are the losses that depend on the source database, whose state Kafka Connect does not show.
// Each says how to look.
func (c connectorConfig) sourceLosses() (notes []string) {
	if c.is("postgres") {
		notes = append(notes, "a publication that the connector did not create with publish.via.partition.root=true freezes the mirror of a partitioned table: "+
			"if SELECT pubname, pubviaroot FROM pg_publication shows false, run ALTER PUBLICATION ... SET (publish_via_partition_root = true)")
	}
	if c.is("mariadb") {
		notes = append(notes, "with binlog_row_image=NOBLOB, MariaDB's untouched TEXT, BLOB and JSON values arrive as NULL, which erases them: "+
			"make sure that SELECT @@GLOBAL.binlog_row_image shows FULL")
	}
	if c.is("mysql", "mariadb") {
		notes = append(notes, "zero dates arrive as 1970-01-01 in NOT NULL columns, and as NULL in others: "+
			"if the source has any, correct them there, or let their columns take NULL")
	}
	return notes
}
