package tablewriter

import (
	"math"
	"testing"

	"tailrace/typing"
)

func TestAValueThatFitsAsItIsIsWhatACastGives(t *testing.T) {
	portable := typing.PortableLimits()
	widest := typing.Limits{FirstDay: math.MinInt64, LastDay: math.MaxInt64, FirstMicro: math.MinInt64, LastMicro: math.MaxInt64}
	untyped, err := typing.ParseNumber("7")
	if err != nil {
		t.Fatal(err)
	}
	values := []typing.Value{{}, typing.Unchanged(), untyped, typing.NewBool(true), typing.NewString("1"), typing.NewBytes("1"), typing.NewJSON(`{"a":1,"a":2}`)}
	for _, f := range []float64{0, 0.5, 0.1, math.MaxFloat64, math.Inf(-1), math.Float64frombits(0x7ff8000000000123)} {
		values = append(values, typing.NewFloat(f))
	}
	for _, edge := range []int64{
		0, math.MaxInt16, math.MaxInt32, math.MaxInt64, -math.MaxInt64, microsPerDay,
		portable.FirstDay, portable.LastDay, portable.FirstMicro, portable.LastMicro,
	} {
		for _, n := range []int64{edge - 1, edge, edge + 1} {
			values = append(values, typing.NewInt(n), typing.NewDate(n), typing.NewTime(n), typing.NewTimestamp(n), typing.NewInstant(n), typing.NewInstantMillis(n))
		}
	}
	types := []typing.Type{{Kind: typing.Int, Bits: 16}, {Kind: typing.Int, Bits: 32}, {Kind: typing.Float, Bits: 32}}
	for kind := typing.Unknown; kind <= typing.JSON; kind++ {
		types = append(types, typing.Type{Kind: kind})
	}

	fitted := map[typing.Kind]bool{}
	for _, limits := range []typing.Limits{portable, widest} {
		for _, to := range types {
			for _, v := range values {
				got, fits := fitAsItIs(v, &to, &limits)
				if !fits {
					continue
				}
				fitted[v.Kind()] = true
				want, replaced, err := limits.Cast(v, to, typing.Refuse)
				if got != want || replaced || err != nil || mayBeEncodedNumber(v) {
					t.Errorf("%#v fits %s as %#v, but a cast gives %#v, %t, %v", v, to, got, want, replaced, err)
				}
			}
		}
	}
	if len(fitted) != 8 {
		t.Errorf("only these kinds took the short way: %v", fitted)
	}
}
