//go:build e2e

package upgrade

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// numberTable has the key id and the column n, both of one type.
type numberTable struct {
	name string
	// keySchema and rowSchema are the type's JSON members. Both are empty if the events have no schema.
	keySchema, rowSchema string
	// first and second are two values, and late is one that the release did not store as it is.
	first, second, late string
	// want is the column n of the first key, once it has been updated to late.
	want string
}

const (
	int64Schema           = `"type":"int64"`
	variableDecimalSchema = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`
)

var numberTables = []numberTable{
	{
		name: "unsigned", keySchema: int64Schema, rowSchema: int64Schema + `,"parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}`,
		first: "-1", second: "-2", late: "-3", want: "18446744073709551613",
	},
	{
		name:  "bare",
		first: `{"scale":0,"value":"AQ=="}`, second: `{"scale":0,"value":"Ag=="}`, late: `{"scale":1,"value":"GQ=="}`, want: "GQ==",
	},
	{
		name: "unbounded", keySchema: variableDecimalSchema, rowSchema: variableDecimalSchema,
		first: `{"scale":0,"value":"AQ=="}`, second: `{"scale":0,"value":"Ag=="}`, late: `{"scale":24,"value":"Ac6Xyg8hBVVV"}`, want: "0.000033333333333333333333",
	},
}

// testNumbers has today's binary go on with the tables whose types it would choose differently.
func testNumbers(source *shop, release, today tailrace) {
	t := source.t
	var topics []string
	for _, table := range numberTables {
		topics = append(topics, source.topic(table.name))
	}
	created, err := source.kafka.Admin.CreateTopics(t.Context(), 1, 1, nil, topics...)
	must(t, err)
	must(t, created.Error())
	settings := []string{"TAILRACE_KAFKA_TOPICS=" + strings.Join(topics, ","), "TAILRACE_TABLES_FILE=", "TAILRACE_HISTORY=beside"}

	for _, table := range numberTables {
		table.send(source, table.change("c", 1, table.first, table.first), table.change("c", 2, table.second, table.second))
	}
	release.withSettings(settings...).run("run", "--until-caught-up")
	for _, table := range numberTables {
		repeated := table.change("c", 1, table.first, table.first)
		table.send(source, repeated, table.change("u", 3, table.first, table.late), table.tombstone(table.second))
	}
	today.withSettings(settings...).run("run", "--until-caught-up")

	for _, table := range numberTables {
		rows := today.query("SELECT CAST(n AS text) AS n FROM " + table.name)
		if len(rows) != 1 || !strings.Contains(rows[0], table.want) {
			t.Errorf("table %s has the rows %q, want one with %s", table.name, rows, table.want)
		}
		today.wantRows("SELECT count(*) AS events FROM "+table.name+"__history", `{"events":4}`)
	}
}

func (table numberTable) send(source *shop, records ...*kgo.Record) {
	for _, record := range records {
		record.Topic = source.topic(table.name)
	}
	must(source.t, source.producer.ProduceSync(source.t.Context(), records...).FirstErr())
}

func (table numberTable) tombstone(id string) *kgo.Record {
	key := `{"id":` + id + `}`
	if table.keySchema != "" {
		key = fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"id",%s}]},"payload":%s}`, table.keySchema, key)
	}
	return &kgo.Record{Key: []byte(key)}
}

func (table numberTable) change(op string, lsn int, id, n string) *kgo.Record {
	value := fmt.Sprintf(`{"op":%q,"after":{"id":%s,"n":%s},"source":{"lsn":%d}}`, op, id, n, lsn)
	if table.rowSchema != "" {
		row := fmt.Sprintf(`{"field":"after","type":"struct","fields":[{"field":"id",%s},{"field":"n",%[1]s}]}`, table.rowSchema)
		value = fmt.Sprintf(`{"schema":{"type":"struct","fields":[%s]},"payload":%s}`, row, value)
	}
	record := table.tombstone(id)
	record.Value = []byte(value)
	return record
}
