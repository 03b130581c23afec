package avro

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
)

// sample is a value as goavro takes it, and its JSON.
type sample struct {
	native any
	json   string
}

var scalarSamples = map[string][]sample{
	"boolean": {{true, "true"}, {false, "false"}},
	"int":     {{0, "0"}, {math.MinInt32, "-2147483648"}},
	"long":    {{-1, "-1"}, {math.MaxInt64, "9223372036854775807"}, {math.MinInt64, "-9223372036854775808"}},
	"float":   {{float32(0.1), "0.1"}, {float32(3), "3.0"}, {float32(math.NaN()), `"NaN"`}},
	"double":  {{1e300, "1e+300"}, {math.Copysign(0, -1), "-0.0"}, {math.NaN(), `"NaN"`}, {math.Inf(1), `"Infinity"`}},
	"bytes":   {{[]byte{}, `""`}, {[]byte{0, 255}, `"AP8="`}},
	"string":  {{"", `""`}, {"é\"\x01", `"é\"\u0001"`}},
}

// randomType is a type other than a union or null.
type randomType struct {
	schema any
	// name is what goavro calls the type in a union.
	name string
	// sample is told whether the value is inside a quoted one.
	sample func(isQuoted bool) sample
}

type generator struct {
	*rand.Rand
	records []randomType
}

func (g *generator) newType(depth int) randomType {
	name := fmt.Sprint("space.T", g.Uint64())
	choice := g.IntN(8)
	switch {
	case depth == 0 || choice < 2:
		name = []string{"boolean", "int", "long", "float", "double", "bytes", "string"}[g.IntN(len(scalarSamples))]
		return randomType{name, name, func(bool) sample { return scalarSamples[name][g.IntN(len(scalarSamples[name]))] }}
	case choice == 2 && len(g.records) > 0:
		earlier := g.records[g.IntN(len(g.records))]
		return randomType{earlier.name, earlier.name, earlier.sample}
	case choice == 3 && g.IntN(2) == 0:
		return randomType{object{"type": "enum", "name": name, "symbols": []string{"A", "B"}}, name, func(bool) sample { return sample{"B", `"B"`} }}
	case choice == 3:
		return randomType{object{"type": "fixed", "name": name, "size": 2}, name, func(bool) sample { return scalarSamples["bytes"][1] }}
	case choice == 4:
		return g.collection(g.member(depth - 1))
	}
	return g.record(name, depth)
}

func (g *generator) collection(item randomType) randomType {
	if g.IntN(2) == 0 { // with one entry, since goavro writes more in any order
		return randomType{object{"type": "map", "values": item.schema}, "map", func(isQuoted bool) sample {
			s := item.sample(isQuoted)
			return sample{object{"k": s.native}, `{"k":` + s.json + "}"}
		}}
	}
	return randomType{object{"type": "array", "items": item.schema}, "array", func(isQuoted bool) sample {
		var natives []any
		var texts []string
		for range g.IntN(3) {
			s := item.sample(isQuoted)
			natives = append(natives, s.native)
			texts = append(texts, s.json)
		}
		return sample{natives, "[" + strings.Join(texts, ",") + "]"}
	}}
}

func (g *generator) record(name string, depth int) randomType {
	fields := []object{}
	var members []randomType
	for _, i := range g.Perm(g.IntN(5)) {
		member := g.member(depth - 1)
		member.name = fmt.Sprint("f", i)
		members = append(members, member)
		fields = append(fields, object{"name": member.name, "type": member.schema})
	}
	record := randomType{object{"type": "record", "name": name, "fields": fields}, name, func(isQuoted bool) sample {
		native := object{}
		var texts []string
		for _, member := range members {
			s := member.sample(isQuoted)
			native[member.name] = s.native
			texts = append(texts, `"`+member.name+`":`+s.json)
		}
		return sample{native, "{" + strings.Join(texts, ",") + "}"}
	}}
	g.records = append(g.records, record)
	return record
}

// member returns a type, which half of the time is in a union with null and perhaps with another type.
func (g *generator) member(depth int) randomType {
	inner := g.newType(depth)
	if g.IntN(2) == 0 {
		return inner
	}
	branches := []any{"null", inner.schema}
	hasSeveralTypes := g.IntN(4) == 0 && inner.name != "long"
	if hasSeveralTypes {
		branches = append(branches, "long")
	}
	g.Shuffle(len(branches), func(i, j int) { branches[i], branches[j] = branches[j], branches[i] })
	return randomType{schema: branches, sample: func(isQuoted bool) sample {
		if g.IntN(4) == 0 {
			return sample{nil, "null"}
		}
		s := inner.sample(isQuoted || hasSeveralTypes)
		if hasSeveralTypes && !isQuoted {
			s.json = fmt.Sprintf("%q", s.json)
		}
		return sample{goavro.Union(inner.name, s.native), s.json}
	}}
}

// randomValue has goavro write a value of a random schema.
func randomValue(t *testing.T, random *rand.Rand) (schema string, encoded []byte, want string) {
	g := generator{Rand: random}
	root := g.member(4)
	text, err := json.Marshal(root.schema)
	if err != nil {
		t.Fatal(err)
	}
	codec, err := goavro.NewCodec(string(text))
	if err != nil {
		t.Fatal(err)
	}
	s := root.sample(false)
	if encoded, err = codec.BinaryFromNative(nil, s.native); err != nil {
		t.Fatal(err)
	}
	return string(text), encoded, s.json
}

func TestBothReadersReadWhatGoavroWrites(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		schema, encoded, want := randomValue(t, random)
		if got, err := transcode(t, schema, string(encoded)); err != nil || got != want {
			t.Fatalf("%s %q\ngot  %s, %v\nwant %s", schema, encoded, got, err, want)
		}
		if len(encoded) > 0 { // they must agree on a damaged value too
			encoded[random.IntN(len(encoded))] = byte(random.Uint32())
			_, _ = transcode(t, schema, string(encoded))
		}
	}
}
