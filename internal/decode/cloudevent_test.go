package decode

import (
	"fmt"
	"testing"

	"tailrace/internal/watermark"
)

// bareCloudEvent is what the converter writes with extension.attributes.enable=false.
func bareCloudEvent(connector, id, data string) string {
	return fmt.Sprintf(`{"id":%q,"source":"/debezium/%s/s","specversion":"1.0","type":"io.debezium.connector.%[2]s.DataChangeEvent",`+
		`"time":"2025-06-15T15:06:40.123Z","datacontenttype":"application/json","data":%s}`, id, connector, data)
}

const (
	insertData = `{"before":null,"after":{"id":1,"name":"Ada"}}`
	deleteData = `{"before":{"id":1},"after":null}`
	emptyData  = `{"before":null,"after":null}`
)

func TestCloudEventsWithoutExtensions(t *testing.T) {
	postgres := func(data string) string {
		return bareCloudEvent("postgresql", `name:s;lsn:950;txId:7;sequence:["900","950"]`, data)
	}
	mongo := func(data string) string { return bareCloudEvent("mongodb", "name:s;ts:1750000000123;ord:3", data) }
	const mongoKey = `{"id":"1"}`
	metadata := func(op string) []string {
		return []string{`op: {"schema":{"type":"string"},"payload":"` + op + `"}`, `source: {"connector":"mysql","file":"b.2","pos":5}`}
	}
	play(t, newDecoder(Options{}), []step{
		{one, postgres(insertData), ada, nil},
		{one, postgres(insertData), ada + " was id=integer:2", []string{`__debezium.oldkey: {"id":2}`}},
		{one, postgres(deleteData), "delete [id=integer:1]", nil},
		{one, postgres(wrapped(`{"field":"after","type":"struct","fields":[`+dayField+`]}`, `{"after":{"day":0}}`)), "upsert [id=integer:1] day=date:1970-01-01", nil},
		{"", postgres(emptyData), "!extension.attributes.enable", nil},
		{one, postgres(emptyData), "!extension.attributes.enable", nil},
		{one, postgres(`{"total":5}`), "!append table", nil},

		{one, bareCloudEvent("mysql", "name:s;file:b.000003;pos:154", insertData), ada, nil},
		{one, bareCloudEvent("mysql", "pos:154;file:b.3", insertData), ada + " id /debezium/mysql/s#pos:154;file:b.3", nil},
		{one, bareCloudEvent("sqlserver", "name:s;change_lsn:null;commit_lsn:00000000:00000000:0009;event_serial_no:null", deleteData), "delete [id=integer:1]", nil},
		{one, bareCloudEvent("db2", "name:s;change_lsn:null;commit_lsn:00000000:0000003c:000000000004a5c0", insertData), ada, nil},
		{"", bareCloudEvent("mysql", "name:s", emptyData), "truncate [] at 2:5/0", metadata("t")},
		{one, bareCloudEvent("mysql", "name:s", insertData), ada, metadata("unheard")},

		{mongoKey, mongo(`{"before":null,"after":"{\"_id\": 1}","updateDescription":null}`), "upsert [_id=integer:1] _id=integer:1", nil},
		{mongoKey, mongo(`{"before":"{\"_id\": 1}","after":null,"updateDescription":{"updatedFields":"{\"a\": 1}"}}`), "upsert [_id=integer:1] a=integer:1 partial", nil},
		{mongoKey, mongo(`{"before":null,"after":null,"updateDescription":null}`), "delete [_id=integer:1]", nil},
		{mongoKey, mongo(`{"after":null,"patch":null}`), "!extension.attributes.enable", nil},
	})
}

func TestCloudEventWithoutExtensionsClaimsOnlyWhatItShows(t *testing.T) {
	for data, op := range map[string]byte{insertData: 0, deleteData: 'd', `{"before":{"id":1},"after":{"id":1}}`: 'u'} {
		e, err := newDecoder(Options{}).Decode(t.Context(), step{key: one, value: bareCloudEvent("mysql", "name:s;file:b.1;pos:4", data)}.record())
		if err != nil || e.DebeziumOp != op || e.Created || e.CommitTime != 1750000000123000 || e.Origin != watermark.Untold {
			t.Errorf("%s: got %+v, %v", data, e, err)
		}
	}
}

func TestCloudEventWithoutExtensionsIsAppendedWhole(t *testing.T) {
	e, err := newDecoder(Options{Append: true}).Decode(t.Context(), step{value: bareCloudEvent("mysql", "name:s", deleteData)}.record())
	if data, _ := e.Row.get("data"); err != nil || data.Text() != deleteData {
		t.Errorf("got %s, %v", describe(e), err)
	}
}
