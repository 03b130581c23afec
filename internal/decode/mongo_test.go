package decode

import (
	"fmt"
	"strings"
	"testing"

	"tailrace/typing"
)

func newDocumentDecoder(options Options) *Decoder {
	d := newDecoder(options)
	d.ExpectNewTable(typing.Unknown)
	return d
}

func idKey(extended string) string { return fmt.Sprintf(`{"id":%q}`, extended) }

// documentIDs has the text of each id, and the ways in which the bson library writes it and its equals.
var documentIDs = map[string][]string{
	`7`:                   {`7`, `{"$numberInt": "7"}`, `{"$numberLong": "7"}`, `7.0`, `{"$numberDouble": "7.0"}`, `{"$numberDecimal": "7.00"}`},
	`0`:                   {`0`, `-0.0`, `{"$numberDecimal": "-0"}`, `{"$numberDecimal": "0E+3"}`},
	`10000000000`:         {`10000000000`, `1.0E10`, `{"$numberDecimal": "1E+10"}`},
	`4611686018427387904`: {`4611686018427387904`, `4.611686018427388E18`},
	`4611686018427388000`: {`{"$numberLong": "4611686018427388000"}`},
	`0.5`:                 {`0.5`, `{"$numberDecimal": "0.50"}`},
	`0.1`:                 {`0.1`, `{"$numberDouble": "0.1"}`},
	`1.5e+300`:            {`1.5E300`},

	`{"$numberDecimal":"0.1"}`:      {`{"$numberDecimal": "0.1"}`, `{"$numberDecimal": "0.100"}`},
	`{"$numberDouble":"NaN"}`:       {`NaN`, `{"$numberDouble": "NaN"}`, `{"$numberDecimal": "NaN"}`},
	`{"$numberDouble":"-Infinity"}`: {`-Infinity`, `{"$numberDouble": "-Infinity"}`, `{"$numberDecimal": "-Infinity"}`},

	`NaN`:                        {`"NaN"`},
	`"7"`:                        {`"7"`, `{"$symbol": "7"}`},
	`"\"7\""`:                    {`"\"7\""`},
	`é`:                          {`"é"`, `"\u00e9"`},
	``:                           {`""`},
	`true`:                       {`true`},
	`"true"`:                     {`"true"`},
	`null`:                       {`null`},
	`"null"`:                     {`"null"`},
	`65e000000000000000000001`:   {`{"$oid": "65e000000000000000000001"}`},
	`"65e000000000000000000001"`: {`"65e000000000000000000001"`},
	`1970-01-01T00:00:01Z`:       {`"1970-01-01T00:00:01Z"`},
	`1970-01-01T00:00:01.000Z`:   {`"1970-01-01T00:00:01.000Z"`},
	`AQID`:                       {`"AQID"`},

	`{"$date":"1970-01-01T00:00:01Z"}`:                 {`{"$date": 1000}`, `{"$date": "1970-01-01T00:00:01Z"}`, `{"$date": {"$numberLong": "1000"}}`},
	`{"$date":"+292278994-08-17T07:12:55.807Z"}`:       {`{"$date": 9223372036854775807}`, `{"$date": {"$numberLong": "9223372036854775807"}}`},
	`{"$binary":{"base64":"AQID","subType":"00"}}`:     {`{"$binary": "AQID","$type": "00"}`, `{"$binary": {"base64": "AQID","subType": "00"}}`},
	`{"$binary":{"base64":"AQID","subType":"8a"}}`:     {`{"$binary": "AQID","$type": "8A"}`, `{"$binary": {"base64": "AQID","subType": "8A"}}`},
	`{"$uuid":"00000000-0000-0001-0000-000000000002"}`: {`{"$binary": "AAAAAAAAAAEAAAAAAAAAAg==","$type": "04"}`},
	`{"$timestamp":{"t":4294967294,"i":3}}`:            {`{"$timestamp": {"t": 4294967294,"i": 3}}`},
	`{"$minKey":1}`:                                    {`{"$minKey": 1}`},

	`{}`:                               {`{}`},
	`{"a":1,"b":[2]}`:                  {`{"a": 1,"b": [2.0]}`, `{"a": {"$numberLong": "1"}, "b": [{"$numberInt": "2"}]}`},
	`{"b":[2],"a":1}`:                  {`{"b": [2],"a": 1}`},
	`{"u":"65f000000000000000000001"}`: {`{"u": "65f000000000000000000001"}`},
	`{"u":{"$oid":"65f000000000000000000001"}}`: {`{"u": {"$oid": "65f000000000000000000001"}}`},
	`{"r":{"$regularExpression":{"pattern":"a","options":"i"}}}`: {
		`{"r": {"$regex": "a","$options": "i"}}`, `{"r": {"$regularExpression": {"pattern": "a","options": "i"}}}`,
	},
	`{"$ref":"a.b","$id":{"$oid":"65f000000000000000000001"}}`: {
		`{"$ref": "a.b","$id": {"$oid": "65f000000000000000000001"}}`, `{"$dbPointer": {"$ref": "a.b", "$id": {"$oid": "65f000000000000000000001"}}}`,
	},
}

func TestEachDocumentIDHasOneTextOfItsOwn(t *testing.T) {
	for text, spellings := range documentIDs {
		id := "_id=text:" + text
		for _, spelling := range spellings {
			insert := step{idKey(spelling), mongoInsert(`{"_id": ` + spelling + `}`), fmt.Sprintf("upsert [%s] %[1]s", id), nil}
			remove := step{idKey(spelling), mongoEvent("d", `"after":null`), "delete [" + id + "]", nil}
			for _, options := range []Options{{}, {Key: []string{"_id"}}} {
				play(t, newDocumentDecoder(options), []step{insert, remove, {idKey(spelling), "", "tombstone [" + id + "]", nil}})
			}
		}
	}
}

func TestNonFiniteNumbersAndFarDatesInDocuments(t *testing.T) {
	for extended, want := range map[string]string{
		`NaN`:                             "float:NaN",
		`-Infinity`:                       "float:-Infinity",
		`{"$numberDouble": "Infinity"}`:   "float:Infinity",
		`{"$numberDecimal": "NaN"}`:       "decimal:NaN",
		`{"$numberDecimal": "-Infinity"}`: "decimal:-Infinity",
		`"NaN \" Infinity \\"`:            `text:NaN " Infinity \`,
		`{"NaN": [Infinity,"\\",NaN,{"$numberDecimal": "NaN"}]}`: `json:{"NaN":["Infinity","\\","NaN","NaN"]}`,

		`{"$date": 9223372036854775}`:                        "instant:+294247-01-10T04:00:54.775Z",
		`{"$date": 9223372036854776}`:                        "instant:+294247-01-10T04:00:54.776Z",
		`{"$date": {"$numberLong": "-9223372036854775808"}}`: "instant:-292275055-05-16T16:47:04.192Z",
		`[{"$date": 9223372036854775807}]`:                   `json:["+292278994-08-17T07:12:55.807Z"]`,
	} {
		update := mongoEvent("u", fmt.Sprintf(`"updateDescription":{"updatedFields":%q}`, `{"v": `+extended+`}`))
		play(t, newDocumentDecoder(Options{}), []step{
			{idKey("1"), mongoInsert(`{"v": ` + extended + `}`), "upsert [_id=text:1] v=" + want, nil},
			{idKey("1"), update, "upsert [_id=text:1] v=" + want + " partial", nil},
		})
	}
	for _, malformed := range []string{`-NaN`, `NaNa`, `1NaN`, `{"$date": 9223372036854775808}`, `{"$numberDecimal": "private"}`} {
		play(t, newDocumentDecoder(Options{}), []step{{idKey("1"), mongoInsert(`{"v": ` + malformed + `}`), `!"after"`, nil}})
	}
}

func TestFlattenedIDsAreTheSameWithAndWithoutSchemas(t *testing.T) {
	for _, c := range []struct{ schema, id, text string }{
		{`"type":"int32"`, `7`, `7`},
		{`"type":"double"`, `7.0`, `7`},
		{`"type":"double"`, `"NaN"`, `NaN`},
		{`"type":"string"`, `"7"`, `"7"`},
		{`"type":"string"`, `"65e000000000000000000001"`, `65e000000000000000000001`},
		{`"type":"bytes"`, `"1234"`, `"1234"`},
		{`"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"`, `-5`, `-5`},
	} {
		key, row := `{"id":`+c.id+`}`, `{"_id":`+c.id+`}`
		want := strings.ReplaceAll("upsert [_id=text:@] _id=text:@", "@", c.text)
		play(t, newDocumentDecoder(Options{}), []step{
			{key, row, want, nil},
			{wrapped(`{"field":"id",`+c.schema+`}`, key), wrapped(`{"field":"_id",`+c.schema+`}`, row), want, nil},
			{key, "", "tombstone [_id=text:" + c.text + "]", nil},
		})
	}
}

func TestOneDocumentNeverGetsTwoKeysFromFlattening(t *testing.T) {
	const binary, oid = `{"$binary": "AQID","$type": "00"}`, "65f000000000000000000001"
	deletion := mongoEvent("d", `"after":null`)
	enveloped := step{idKey(binary), deletion, `delete [_id=text:{"$binary":{"base64":"AQID","subType":"00"}}]`, nil}
	flattened := step{`{"id":"AQID"}`, `{"__deleted":true}`, "delete [_id=text:AQID]", nil}
	refused := func(s step) step { return step{s.key, s.value, "!keep to one form", nil} }
	play(t, newDocumentDecoder(Options{}), []step{enveloped, refused(flattened), enveloped})
	play(t, newDocumentDecoder(Options{}), []step{
		flattened, refused(enveloped), flattened,
		{idKey(`{"$oid": "` + oid + `"}`), deletion, "delete [_id=text:" + oid + "]", nil},
	})
}

func TestFlattenedUpdateOfANestedField(t *testing.T) {
	play(t, newDecoder(Options{KeepAbsent: true}), []step{
		{key: one, value: `{"_id":1,"a.b":2,"__op":"c"}`, want: "upsert [_id=integer:1] _id=integer:1 a.b=integer:2 partial"},
		{key: one, value: `{"_id":1,"a":2,"__op":"u"}`, want: "upsert [_id=integer:1] _id=integer:1 a=integer:2 partial"},
		{key: one, value: `{"_id":1,"a.b":2,"__op":"u"}`, want: "!change_streams_update_full"},
	})
}

func TestEmptyDeleteOfARowKeepsItsKey(t *testing.T) {
	for _, value := range []string{`{"__deleted":"true"}`, `{"__op":"d"}`} {
		play(t, newDecoder(Options{}), []step{{key: one, value: value, want: "delete [id=integer:1]"}})
	}
}

func TestFlattenedRowWithAPositionIsNoDocument(t *testing.T) {
	row := step{key: `{"_id":1}`, value: `{"_id":1,"day":"2025-01-01","__op":"c","__file":"binlog.000001","__pos":4}`}
	event, err := newDecoder(Options{}).Decode(t.Context(), row.record())
	if err != nil || event.TextTyping != TextMayBeTyped {
		t.Errorf("got %v, %v", event.TextTyping, err)
	}
}

func routedDocumentSteps() []step {
	const key = `{"id":7,"__dbz__physicalTableIdentifier":"a"}`
	const want = "[_id=text:7 __dbz__physicalTableIdentifier=text:a]"
	return []step{
		{key: key, value: `{"__deleted":true}`, want: "delete " + want},
		{key: key, value: `{"_id":7,"n":1}`, want: "upsert " + want + " _id=text:7 n=integer:1"},
		{key: key, want: "tombstone " + want},
	}
}

func TestFlattenedDocumentsOnARoutedTopic(t *testing.T) {
	play(t, newDocumentDecoder(Options{}), routedDocumentSteps())
}

func TestTombstoneOfARowWhoseKeyIsCalledLikeADocuments(t *testing.T) {
	for key, want := range map[string]string{
		"Struct{_id=a}":                 "[_id=text:a]",
		"Struct{_id=a,__dbz__shard=eu}": "[_id=text:a __dbz__shard=text:eu]",
	} {
		play(t, newDecoder(Options{}), []step{
			{key: key, value: `{"op":"c","after":{"_id":"a"}}`, want: "upsert " + want + " _id=text:a"},
			{key: key, want: "tombstone " + want},
		})
	}
}
