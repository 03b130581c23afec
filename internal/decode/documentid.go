package decode

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"tailrace/internal/decode/scan"
	"tailrace/typing"
)

// An _id can be of any BSON type, and one collection can mix them. The text of an id is the same for two
// ids exactly when MongoDB finds them equal, in every mode of extended JSON. It is stored, so it must never change.

var objectIDPattern = regexp.MustCompile(`^[0-9a-f]{24}$`)

// readIDText reads an id as its text. That is JSON, except that ObjectIds and most strings are bare.
func readIDText(dec *scan.Scanner) (typing.Value, error) {
	text, err := appendID(nil, dec)
	if err != nil {
		return typing.Value{}, err
	}
	if isString(text) {
		return stringID(textOf(text)), nil
	}
	hex := bytes.TrimSuffix(bytes.TrimPrefix(text, []byte(`{"$oid":"`)), []byte(`"}`))
	if isObject(text) && objectIDPattern.Match(hex) {
		text = hex
	}
	return typing.NewString(view(text)), nil
}

// stringID keeps the quotes of a string that could be taken for JSON or an ObjectId.
func stringID(text []byte) typing.Value {
	if scan.Valid(text) || objectIDPattern.Match(text) {
		text = quote(text)
	}
	return typing.NewString(view(text))
}

// readTypedID reads an id for a table whose _id has the type of its first ids. In a text column, an id
// of a type that JSON lacks has the same text as some string.
func readTypedID(dec *scan.Scanner) (typing.Value, error) {
	isText := dec.Next() == scan.String
	v, err := readExtended(dec)
	switch {
	case isText:
		return stringID([]byte(v.Raw())), err
	case v.Kind() == typing.JSON:
		return typing.NewString(v.Raw()), err
	}
	return v, err
}

// appendID appends a value as extended JSON in which equal values have one spelling.
func appendID(text []byte, dec *scan.Scanner) ([]byte, error) {
	next := dec.Next()
	if next == scan.Array || next == scan.Object && !isWrappedID(dec) {
		return appendContainer(text, dec, appendID)
	}
	raw, err := dec.Raw()
	if err != nil {
		return nil, err
	}
	switch next {
	case scan.Object:
		return appendWrappedID(text, raw)
	case scan.String:
		return scan.AppendQuoted(text, textOf(raw)), nil
	case scan.Number:
		return appendLiteralID(text, view(raw))
	}
	return append(text, raw...), nil
}

// isWrappedID looks ahead for a wrapper that the modes spell differently, or that may equal a value of another type.
func isWrappedID(dec *scan.Scanner) bool {
	name := firstMemberName(dec)
	return unwrapperOf(name) != nil || name == "$regex" || name == "$dbPointer"
}

func appendWrappedID(text, wrapper []byte) ([]byte, error) {
	all, err := readMembers(wrapper)
	if err != nil {
		return nil, err
	}
	name, inner := all[0].name, all[0].raw
	switch name {
	case "$dbPointer":
		return appendID(text, scan.New(inner))
	case "$regex":
		regex := members{{"pattern", inner}, {"options", all.get("$options")}}
		return appendID(text, scan.New(members{{"$regularExpression", regex.object()}}.object()))
	}
	v, err := readWrapped(scan.New(wrapper), unwrapperOf(name))
	if err != nil {
		return nil, err
	}
	switch name {
	case "$symbol":
		return v.AppendJSON(text), nil
	case "$binary":
		return appendBinaryID(text, v, all), nil
	case "$oid", "$date", "$uuid":
		return appendWrapper(text, name, v.Text()), nil
	}
	return appendNumberID(text, v), nil
}

func appendWrapper(text []byte, name, value string) []byte {
	return append(text, members{{name, quote([]byte(value))}}.object()...)
}

// appendBinaryID keeps the subtype, which MongoDB compares too.
func appendBinaryID(text []byte, v typing.Value, wrapper members) []byte {
	subtype := wrapper.get("$type")
	if inner, err := readMembers(wrapper.get("$binary")); err == nil {
		subtype = inner.get("subType")
	}
	number, _ := strconv.ParseUint(view(textOf(subtype)), 16, 8) // without one, it is the generic subtype
	const uuidSubtype, uuidBytes = 4, 16
	if b := v.Raw(); number == uuidSubtype && len(b) == uuidBytes {
		return appendWrapper(text, "$uuid", fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
	}
	return fmt.Appendf(text, `{"$binary":{"base64":%q,"subType":"%02x"}}`, v.Text(), number)
}

// appendLiteralID appends a JSON number. One that is not written as a 64-bit integer is a double.
func appendLiteralID(text []byte, literal string) ([]byte, error) {
	if n, err := strconv.ParseInt(literal, 10, 64); err == nil {
		return strconv.AppendInt(text, n, 10), nil
	}
	f, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return nil, errors.New("it is too large for a double")
	}
	return appendNumberID(text, typing.NewFloat(f)), nil
}

// appendNumberID goes by the exact value, as MongoDB does: 7 and 7.0 are one id, but the double 0.1 is not the Decimal128 0.1.
func appendNumberID(text []byte, v typing.Value) []byte {
	exact, isFinite := new(big.Rat).SetString(v.Text())
	if !isFinite {
		return appendWrapper(text, "$numberDouble", v.Text())
	}
	if v.Kind() == typing.Float {
		exact.SetFloat64(v.Float())
	}
	if exact.IsInt() && exact.Num().IsInt64() {
		return exact.Num().Append(text, 10)
	}
	if f, isDouble := exact.Float64(); isDouble {
		return typing.NewFloat(f).AppendText(text)
	}
	places, _ := exact.FloatPrec()
	return appendWrapper(text, "$numberDecimal", exact.FloatString(places))
}

// flattenedIDText gives the text of an id from ExtractNewDocumentState, which is the same with and without
// a schema. So a date is its milliseconds, and bytes are their base64.
func flattenedIDText(v typing.Value) typing.Value {
	switch v.Kind() {
	case typing.Unknown:
		return v
	case typing.String, typing.Bytes:
		if objectIDPattern.MatchString(v.Text()) {
			return typing.NewString(v.Text())
		}
		return stringID([]byte(v.Text()))
	case typing.Timestamp:
		v = typing.NewInt(v.Int() / 1000)
	case typing.Decimal: // a double without a schema, as Decimal128 is flattened to a string
		f, _ := strconv.ParseFloat(v.Text(), 64)
		if !math.IsInf(f, 0) {
			v = typing.NewFloat(f)
		}
	}
	if v.Kind() == typing.Float {
		return flattenedDoubleID(v)
	}
	return typing.NewString(v.Text())
}

// flattenedDoubleID leaves NaN and the infinities as the strings that they are without a schema.
func flattenedDoubleID(v typing.Value) typing.Value {
	if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
		return typing.NewString(v.Text())
	}
	return typing.NewString(view(appendNumberID(nil, v)))
}

// survivesFlattening reports whether an id has the same text once it is flattened. It takes the id's extended JSON, and its text.
func survivesFlattening(extended, text string) bool {
	if strings.HasPrefix(extended, `"`) {
		return !objectIDPattern.MatchString(strings.Trim(extended, `"`))
	}
	return !strings.Contains(extended, `"$`) || objectIDPattern.MatchString(text)
}
