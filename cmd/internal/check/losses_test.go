package check

import (
	"slices"
	"strings"
	"testing"
)

const (
	recommended = `connector.class=io.debezium.connector.postgresql.PostgresConnector
		key.converter=org.apache.kafka.connect.json.JsonConverter key.converter.replace.null.with.default=false
		value.converter=org.apache.kafka.connect.json.JsonConverter value.converter.replace.null.with.default=False
		skipped.operations=none heartbeat.interval.ms=10000 interval.handling.mode=string publish.via.partition.root=true `
	flattened = `transforms=route,Flat transforms.Flat.type=io.debezium.transforms.ExtractNewRecordState
		transforms.Flat.replace.null.with.default=false transforms.Flat.delete.tombstone.handling.mode=rewrite
		transforms.Flat.add.fields=lsn,source.sequence `
	documents = flattened + `connector.class=MongoDbConnector
		transforms.Flat.type=io.debezium.connector.mongodb.transforms.ExtractNewDocumentState `
	scylla  = `connector.class=com.scylladb.cdc.debezium.connector.ScyllaConnector heartbeat.interval.ms= `
	spanner = flattened + `connector.class=io.debezium.connector.spanner.SpannerConnector `
)

func TestEachLossHasOneWarning(t *testing.T) {
	const truncates = "drops truncates"
	for changes, want := range map[string][]string{
		"": nil,
		"value.converter.replace.null.with.default=": {"value.converter.replace.null.with.default=true (the default) sends"},
		"key.converter=":                                                        {"key.converter is not set"},
		"value.converter.schemas.enable=false":                                  {"decimals as base64"},
		"value.converter=io.confluent.connect.avro.AvroConverter":               {"ignore.default.for.nullables=false"},
		"skipped.operations=d,t":                                                {"leaves out deletes", "leaves out truncates"},
		"skipped.operations= connector.class=SqlServerConnector":                nil,
		"connector.class=MySqlConnector":                                        {"bigint.unsigned.handling.mode=long"},
		"decimal.handling.mode=DOUBLE time.precision.mode=connect":              {"rounds decimals", "cuts times"},
		"interval.handling.mode= heartbeat.interval.ms=":                        {"interval's months", "no heartbeats"},
		"snapshot.mode=no_data errors.tolerance=all":                            {"leaves out the rows", "transform or converter fails"},
		"event.processing.failure.handling.mode=warn":                           {"cannot process"},
		"unavailable.value.placeholder=gone column.truncate.to.9.chars=a.b":     {"make them the same", "cuts values short"},
		"binary.handling.mode=base64":                                           {"bytea as NULL"},
		"binary.handling.mode=base64-url-safe":                                  {"bytea as NULL"},
		"binary.handling.mode=hex":                                              nil,
		"binary.handling.mode=base64 connector.class=SqlServerConnector":        nil,
		"publish.via.partition.root=":                                           {"publish.via.partition.root=false (the default) sends"},
		"unavailable.value.placeholder=gone connector.class=SqlServerConnector": {"make them the same"},
		flattened + "transforms.Flat.drop.fields.header.name=Unchanged":         {"absent_columns", truncates},
		flattened + "transforms.Flat.drop.fields.header.name=Unchanged transforms.Flat.drop.fields.from.key=true": {"absent_columns", "out of keys", truncates},
		"connector.class=MySqlConnector column.propagate.source.type=.*":                                          nil,
		"transforms=pg transforms.pg.type=io.debezium.connector.yugabytedb.transforms.PGCompatible":               {"untouched columns as NULL"},
		flattened + "transforms.Flat.type=io.debezium.connector.yugabytedb.transforms.YBExtractNewRecordState":    {"absent_columns", truncates},
		documents: nil,
		documents + "capture.mode=change_streams":             {"change_streams_update_full"},
		documents + "capture.mode=change_streams transforms=": nil,
		flattened:                 {truncates},
		flattened + "transforms=": nil,
		flattened + "transforms.Flat.replace.null.with.default=":          {"in place of NULL", truncates},
		flattened + "transforms.Flat.delete.tombstone.handling.mode=drop": {"=drop drops deletes", truncates},
		flattened + "transforms.Flat.delete.tombstone.handling.mode=":     {"older versions", truncates},
		flattened + "transforms.Flat.add.fields=lsn":                      {"lacks the position in the source's log", truncates},
	} {
		expectLosses(t, changes, want)
	}
}

func TestLossesOfConnectorsThatSendPartialRows(t *testing.T) {
	const (
		truncates  = "drops truncates"
		nulls      = "untouched columns as NULL"
		unnamed    = "add.fields lacks source.connector,"
		named      = " transforms.Flat.add.fields=op,source.connector"
		transforms = "transforms.Flat.type=com.scylladb.cdc.debezium.connector.transforms."
	)
	for _, c := range []struct {
		changes string
		want    []string
	}{
		{scylla, nil},
		{scylla + "cdc.output.format=advanced", []string{"cdc.output.format=advanced"}},
		{scylla + "transforms=Flat " + transforms + "ScyllaFlattenColumns", []string{nulls}},
		{scylla + "transforms=Flat transforms.Flat.type=ScyllaFlattenColumns", []string{nulls}},
		{flattened + scylla + transforms + "ScyllaExtractNewRecordState", []string{nulls, unnamed, truncates}},
		{flattened + scylla + transforms + "ScyllaExtractFlattenedNewRecordState" + named, []string{"whole collection", truncates}},
		{flattened + "connector.class=io.debezium.connector.cassandra.Cassandra4Connector", []string{unnamed, truncates}},
		{flattened + "connector.class=io.debezium.connector.yugabytedb.YugabyteDBgRPCConnector", []string{unnamed, truncates}},
		{flattened + "connector.class=io.debezium.connector.yugabytedb.YugabyteDBgRPCConnector" + named, []string{truncates}},
		{flattened + "connector.class=io.debezium.connector.postgresql.YugabyteDBConnector", []string{truncates}},
		{spanner, []string{"lacks source.connector and source.value_capture_type,", truncates}},
		{spanner + "connector.class=SpannerConnector" + named, []string{"lacks source.value_capture_type,", truncates}},
		{spanner + "transforms.Flat.add.fields=source.connector:from,value_capture_type", []string{unnamed, truncates}},
		{spanner + "transforms.Flat.add.fields=connector transforms.Flat.add.headers=source.value_capture_type", []string{truncates}},
		{spanner + "transforms=", nil},
	} {
		expectLosses(t, c.changes, c.want)
	}
}

// expectLosses changes the recommended settings, and wants a part of each warning.
func expectLosses(t *testing.T, changes string, want []string) {
	t.Helper()
	connector := connectorConfig{}
	for _, pair := range strings.Fields(recommended + changes) {
		key, value, _ := strings.Cut(pair, "=")
		connector[key] = value
	}
	got := connector.losses(ourSettings{placeholder: "__debezium_unavailable_value"})
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("%s:\ngot  %q\nwant %q", changes, got, want)
	}
}
