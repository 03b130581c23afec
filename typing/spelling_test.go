package typing

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestSpellingsThatAColumnTakes(t *testing.T) {
	bare := TextOrigin{}
	text := TextOrigin{Declared: String}
	chosen := TextOrigin{Declared: String, TypeChosen: true}
	key := TextOrigin{Declared: String, Key: true}
	of := func(kind Kind) Type { return Type{Kind: kind} }
	money := Type{Kind: Decimal, Precision: 12, Scale: 2}
	const decimals = "1.10|-0.50|0.00|12|1E+3|-1.20E+5|0E-8|1.5E-7|0.00000015|NAN|POSITIVE_INFINITY|NEGATIVE_INFINITY|NaN"
	const notDecimals = "1e3|1E3|1e+3|10E+2|1E+03|1E-2|-0|-0.00|+1|007|.5|1."
	for _, c := range []struct {
		origin         TextOrigin
		to             Type
		taken, refused string
	}{
		{bare, of(Int), "0|-12", "1e3|12.0|-0|007|1.5|NaN|9223372036854775808"},
		{text, of(Int), "1000", "1e3|1E+3|12.0"},
		{chosen, of(Int), "12|9223372036854775808", "1e3|1e0|12.0|-0|1.5"},
		{bare, of(Float), "1.5|12|NaN|-Infinity", "1.10|1.0|1e3|-0|NAN|1e400"},
		{chosen, of(Float), decimals, "1e3|-0"},
		{bare, money, decimals, notDecimals},
		{text, money, decimals, notDecimals},
		{chosen, money, decimals, notDecimals},
		{key, Type{Kind: Decimal, Precision: 20}, "12", "12.0"},
		{bare, of(Bool), "true|false", "1|t|TRUE|True"},
		{chosen, of(Bool), "1|t|TRUE", "yes"},
		{TextOrigin{TypeChosen: true, Key: true}, of(Bool), "true", "t"},
		{bare, of(Date), "2024-01-02|2024-01-02Z|+10000-01-01Z|infinity|0000-00-00", "2024-01-02T00:00:00|2024-01-02T05:00:00+05:00|2023-02-29"},
		{text, of(Date), "2024-01-02", "2024-01-02Z|+2024-01-02|infinity|0000-00-00"},
		{bare, of(Timestamp), "2024-01-02T03:04:05|2024-01-02T03:04:05.120Z|2024-01-02", "2024-01-02T03:04:05+05:00|2024-01-02 03:04:05|2024-01-02T03:04"},
		{text, of(Timestamp), "2024-01-02T03:04:05.12", "2024-01-02T03:04:05.120|2024-01-02T03:04:05Z|2024-01-02"},
		{chosen, of(Timestamp), "2024-01-02 03:04:05|2024-01-02T03:04:05Z", "2024-01-02T03:04:05+05:00"},
		{bare, of(Instant), "2024-01-02T03:04:05.120000Z|2024-01-02T03:04:05+05:30|-infinity", "2024-01-02T03:04:05|2024-01-02T03:04:05+05"},
		{TextOrigin{Key: true}, of(Instant), "2024-01-02T03:04:05Z", "2024-01-02T03:04:05+05:30|2024-01-02T03:04:05+00:00|2024-01-02"},
		{text, of(Instant), "2024-01-02T03:04:05Z", "2024-01-02T03:04:05+05:30"},
		{TextOrigin{Declared: Instant}, of(Timestamp), "2024-01-02T03:04:05+05:30", ""},
		{bare, of(Time), "03:04:05|03:04:05.120Z|24:00:00Z|-838:59:59", "03:04|03:04:05,5|03:04:05+00|03:04:05+02:00"},
		{text, of(Time), "03:04:05|03:04:05.12Z", "03:04|003:04:05|99:00:00"},
		{bare, of(JSON), `{"a": 1}|[1.10]|words`, `1e3|true|null|"words"|{"a":1,"a":2}`},
		{TextOrigin{Declared: JSON}, of(JSON), `1e3|null|"words"`, ""},
		{bare, of(Bytes), "AP8=", "AP\n8="},
	} {
		for taken := range strings.SplitSeq(c.taken, "|") {
			if err := c.origin.Check(taken, c.to); err != nil {
				t.Errorf("%+v, %q: %v", c.origin, taken, err)
			}
		}
		for refused := range strings.SplitSeq(c.refused, "|") {
			if refused != "" && c.origin.Check(refused, c.to) == nil {
				t.Errorf("%+v: %s takes %q", c.origin, c.to, refused)
			}
		}
	}
}

func TestCheckingCommonTextDoesNotAllocate(t *testing.T) {
	for text, kind := range map[string]Kind{"2024-01-02T03:04:05.120000Z": Instant, "2024-01-02Z": Date, "03:04:05Z": Time, "1.10": Decimal} {
		var err error
		if testing.AllocsPerRun(10, func() { err = TextOrigin{}.Check(text, Type{Kind: kind}) }) != 0 || err != nil {
			t.Errorf("%s allocates or is refused: %v", text, err)
		}
	}
}

func TestNoPolicyReplacesADayThatDoesNotExist(t *testing.T) {
	for _, policy := range []Policy{Clamp, Null} {
		if _, _, err := PortableLimits().Cast(NewString("2023-02-30"), Type{Kind: Date}, policy); err == nil {
			t.Errorf("%s replaced it", policy)
		}
	}
}

// randomSpelling returns text that is, or nearly is, a value of some kind.
func randomSpelling(random *rand.Rand) string {
	one := func(choices string) string { return pick(random, strings.Split(choices, "|")...) }
	date := one("||+") + one("2024-01-02|0001-01-01|2023-02-29")
	clock := one("00|03|003|24") + one(":00|:00:00|:04:05") + one("|||.0|.5|.50|,5|.1234567")
	zone := one("||Z|+00:00|+03:00|-03")
	switch random.IntN(6) {
	case 0:
		return date + one("|Z")
	case 1:
		return date + one("T|T| ") + clock + zone
	case 2:
		return clock + one("||+00:00|+03:00")
	case 3:
		return one("true|TRUE|t|false|F|NaN|NAN|Infinity|infinity|AP8=|AP9=|AP8=\n")
	}
	return one("||-|+") + one("0|1|12|012|9007199254740993") + one("||.0|.5|.50") + one("|||e0|e3|E+3|e+21")
}

func TestTextThatIsCastReadsBackAsItWas(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 1))
	for _, kind := range []Kind{Bool, Int, Float, Date, Time, Timestamp, Instant, Bytes} {
		origins := []TextOrigin{{Declared: String}, {Declared: String, Key: true}}
		if kind.numeric() || kind == Bool {
			origins = append(origins, TextOrigin{}, TextOrigin{TypeChosen: true, Key: true})
		}
		taken := 0
		for range 10_000 {
			text := randomSpelling(random)
			origin := pick(random, origins...)
			cast, _, err := roomyLimits.Cast(NewString(text), Type{Kind: kind}, Refuse)
			if origin.Check(text, Type{Kind: kind}) != nil || err != nil {
				continue
			}
			taken++
			if cast.Text() != text {
				t.Fatalf("%+v: %q became the %s %s", origin, text, kind, cast.Text())
			}
		}
		if taken == 0 {
			t.Errorf("%s took no text", kind)
		}
	}
}
