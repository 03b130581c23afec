package decode

import "testing"

func TestRowsAndEventsThatLookLikeEnvelopes(t *testing.T) {
	const audit, row = `"id":1,"op":"t","before":{"n":2}`, `id=integer:1 op=text:t before=json:{"n":2}`
	play(t, newDecoder(Options{}), []step{
		{one, `{` + audit + `,"__op":"u"}`, "upsert [id=integer:1] " + row, nil},
		{one, `{` + audit + `,"__deleted":"false"}`, "upsert [id=integer:1] " + row, nil},
		{one, `{` + audit + `}`, "upsert [id=integer:1] " + row, []string{"__op: u"}},
		{one, `{` + audit + `}`, "!could be a change event", nil},
		{"1", `{` + audit + `}`, "!could be a change event", nil},
		{one, `{"id":1,"op":"d","before":{"id":1},"source":{"connector":"db2"}}`, "delete [id=integer:1]", nil},
		{one, `{"region":"eu","op":"d","before":{"id":1}}`, "delete [id=integer:1]", nil},
	})
	play(t, newDecoder(Options{Append: true}), []step{
		{"", `{` + audit + `}`, "upsert [] " + row, nil},
		{"", `{"op":"u","after":{"n":2}}`, `upsert [] op=text:u after=json:{"n":2} id e1`, []string{"id: e1"}},
		{"", `{"region":"eu","op":"u","after":{"n":2},"source":{"connector":"db2"}}`, "upsert [] n=integer:2", nil},
	})
}

func TestRowsAndEventsThatLookLikeDebeziumsOwn(t *testing.T) {
	const transaction = `{"id":1,"status":"END","event_count":1,"data_collections":null}`
	play(t, newDecoder(Options{}), []step{
		{one, transaction, "ignored", nil},
		{one, `{"id":1,"aggregate_type":"Order","type":"a","additional_data":null}`,
			"upsert [id=integer:1] id=integer:1 aggregate_type=text:Order type=text:a additional_data=null", nil},
		{one, transaction, "!add.fields", nil},
		{"", `{"ts_ms":1}`, "ignored", nil},
	})
	play(t, newDecoder(Options{Append: true}), []step{{"", `{"ts_ms":1}`, "upsert [] ts_ms=integer:1 id e1", []string{"id: e1"}}})
}

func TestEventTypeGoesByWhatTheTableHasHad(t *testing.T) {
	for facts, want := range map[TopicFacts]string{
		0:                             "!could be a Phoenix delete",
		phoenixEvents | flattenedRows: "!could be a Phoenix delete",
		phoenixEvents:                 "delete [id=integer:1]",
		flattenedRows:                 "upsert [id=integer:1] id=integer:1 tenant=text:a event_type=text:delete",
	} {
		d := newDecoder(Options{})
		d.RestoreTopicFacts(facts)
		play(t, d, []step{{one, `{"id":1,"tenant":"a","event_type":"delete"}`, want, nil}})
	}
}

func TestDeleteShowsThatTheKeyIsAnotherColumn(t *testing.T) {
	play(t, newDecoder(Options{Key: []string{"code"}}), []step{
		{"1", `{"id":1,"code":7,"__deleted":"true"}`, "delete [code=integer:7]", nil},
		{"1", "", "!lacks the columns", nil},
	})
}

func TestTypedRowRepeatsAKeyWithoutASchema(t *testing.T) {
	play(t, newDecoder(Options{}), []step{
		{`{"day":1}`, wrapped(dayField, `{"day":1}`), "upsert [day=date:1970-01-02] day=date:1970-01-02", nil},
		{`{"day":1}`, wrapped(idField, one), "!add.fields", nil},
		{`{"day":1}`, "", "tombstone [day=date:1970-01-02]", nil},
	})
}
