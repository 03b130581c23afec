package verify

import (
	"hash/maphash"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"tailrace/typing"
)

// null is the digest of NULL.
const null = 0

type keyHash [2]uint64

// digester hashes cast values so that two spellings of one value get one digest. Its seeds are
// random, so a digest on disk cannot be looked up.
type digester struct {
	seeds  [2]maphash.Seed
	buffer []byte
}

func newDigester() *digester {
	return &digester{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

func (d *digester) value(v typing.Value) uint64 {
	if !v.IsSet() {
		return null
	}
	if v.Kind() == typing.JSON {
		if sum, err := d.json(jx.DecodeStr(v.Raw())); err == nil {
			return sum
		}
	}
	d.buffer = v.AppendKey(append(d.buffer[:0], byte(v.Kind())))
	return maphash.Bytes(d.seeds[0], d.buffer)
}

func (d *digester) text(s string) uint64 { return d.value(typing.NewString(s)) }

func (d *digester) key(values []typing.Value) keyHash {
	d.buffer = d.buffer[:0]
	for _, v := range values {
		d.buffer = append(d.buffer, byte(v.Kind()))
		if v.Kind() == typing.JSON {
			if sum, err := d.json(jx.DecodeStr(v.Raw())); err == nil {
				v = typing.NewInt(int64(sum))
			}
		}
		d.buffer = v.AppendKey(d.buffer)
	}
	return keyHash{maphash.Bytes(d.seeds[0], d.buffer), maphash.Bytes(d.seeds[1], d.buffer)}
}

// json disregards spacing, escapes, the order of members and the spelling of numbers.
func (d *digester) json(in *jx.Decoder) (sum uint64, err error) {
	join := func(a, b uint64) uint64 { return maphash.Comparable(d.seeds[0], [2]uint64{a, b}) }
	kind := in.Next()
	switch kind {
	case jx.Object:
		err = in.Obj(func(in *jx.Decoder, name string) error {
			member, err := d.json(in)
			sum += join(maphash.String(d.seeds[0], name), member)
			return err
		})
	case jx.Array:
		err = in.Arr(func(in *jx.Decoder) error {
			element, err := d.json(in)
			sum = join(sum, element)
			return err
		})
	case jx.String:
		var text []byte
		text, err = in.StrBytes()
		sum = maphash.Bytes(d.seeds[0], text)
	default:
		var raw jx.Raw
		raw, err = in.Raw()
		text := strings.TrimSpace(string(raw))
		if kind == jx.Number {
			text = plainNumber(text)
		}
		sum = maphash.String(d.seeds[0], text)
	}
	return join(uint64(kind), sum), err
}

// plainNumber spells a JSON number as its significant digits and an exponent.
func plainNumber(literal string) string {
	mantissa, power, scientific := strings.Cut(strings.ToLower(literal), "e")
	exponent, err := strconv.Atoi(power)
	if scientific && err != nil {
		return literal
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent += len(whole) - len(digits)
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return "0"
	}
	sign := mantissa[:len(mantissa)-len(unsigned)]
	return sign + digits + "e" + strconv.Itoa(exponent)
}
