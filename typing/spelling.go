package typing

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
)

// TextOrigin is what is known of a text that is about to be cast. Cast reads any spelling of a value,
// so by itself it would make both "1e3" and "1000" the integer 1000. TextOrigin says which spellings
// a column may take.
type TextOrigin struct {
	// Declared is the kind that the event's schema gives the text, or Unknown if there is no schema.
	Declared Kind
	// TypeChosen says that the user gave the column its type, and so asked for the text to be read as such.
	TypeChosen bool
	// Key says that the text is part of a key.
	Key bool
}

var (
	errRewritten     = errors.New("it would not read back as it is written")
	errNotDecimal    = errors.New("it is not written as Debezium writes a decimal")
	errKeyPlaces     = errors.New("it has more decimal places than the key column")
	errOffsetLost    = errors.New("its offset would be lost")
	errAmbiguousJSON = errors.New("it could be a string or the JSON value that it spells")
	errRepeatedKey   = errors.New("it repeats a key, of which only the last value would be kept")
)

// Check returns an error if a column of the given type would lose something of the text, or if the
// text is no value of that type. Text that passes may still be out of range. The error never quotes it.
func (o TextOrigin) Check(text string, to Type) error {
	err := o.check(text, to)
	if err == nil {
		return nil
	}
	remedy := alterColumn
	chosen := TextOrigin{Declared: o.Declared, TypeChosen: true, Key: o.Key}
	switch {
	case errors.Is(err, errNotANumber) && to.Kind == Decimal:
		return castError(NewString(text), to, err)
	case chosen.check(text, to) == nil && !isOutOfRange(err):
		remedy = fmt.Sprintf("if its spelling does not matter, give the column the type %s in the table's types option, or else %s", to, remedy)
	}
	return fmt.Errorf("the text value does not fit %s: %w; %s", to, err, remedy)
}

func isOutOfRange(err error) bool {
	_, found := errors.AsType[rangeError](err)
	return found
}

func (o TextOrigin) check(text string, to Type) error {
	switch to.Kind {
	case Bool:
		return o.checkBool(text)
	case Int:
		return o.checkInt(text, to)
	case Float:
		return o.checkFloat(text, to)
	case Decimal:
		return o.checkDecimal(text, to)
	case Date, Timestamp, Instant:
		return o.checkDated(text, to)
	case Time:
		return o.checkTime(text)
	case JSON:
		return o.checkJSON(text)
	case Bytes:
		if strings.ContainsAny(text, "\r\n") { // which a base64 decoder skips
			return errRewritten
		}
	}
	return nil
}

// allowsOtherSpellings is never true of a key, since two keys could become one.
func (o TextOrigin) allowsOtherSpellings() bool { return o.TypeChosen && !o.Key }

// readsBack returns an error unless the text is the canonical one of a value of the type.
func readsBack(text string, to Type) error {
	limits := PortableLimits()
	limits.EndOfDay = true
	cast, err := limits.convert(NewString(text), to)
	if err == nil && cast.Text() != text {
		return errRewritten
	}
	return err
}

func (o TextOrigin) checkBool(text string) error {
	if o.allowsOtherSpellings() {
		_, err := castToBool(NewString(text))
		return err
	}
	return readsBack(text, Type{Kind: Bool})
}

func (o TextOrigin) checkInt(text string, to Type) error {
	if o.TypeChosen { // it is a number, so it may be out of range
		d, err := parseDecimal(text)
		if err == nil && (d.scale != 0 || d.Text() != text) {
			return errRewritten
		}
		return err
	}
	return readsBack(text, to)
}

func (o TextOrigin) checkFloat(text string, to Type) error {
	if o.allowsOtherSpellings() && o.checkDecimal(text, to) == nil {
		return nil
	}
	if err := readsBack(text, Type{Kind: Float}); err != nil {
		return err
	}
	_, err := castToFloat(NewString(text), to.bits())
	return err
}

// checkDecimal takes what decimal.handling.mode=string sends, which a schema calls text too.
func (o TextOrigin) checkDecimal(text string, to Type) error {
	if _, found := NewString(text).notFinite(); found {
		return nil
	}
	d, err := parseDecimal(text)
	if err != nil {
		return err
	}
	if !d.isJavaSpelling(text) {
		return errNotDecimal
	}
	hasExtraPlaces := to.Precision != 0 && int(d.scale) > max(to.Scale, 0)
	if o.Key && !o.TypeChosen && hasExtraPlaces {
		return errKeyPlaces
	}
	return nil
}

// isJavaSpelling reports whether BigDecimal prints the Decimal as the text from which it was parsed.
// Releases of Debezium use either toPlainString or toString.
func (v Value) isJavaSpelling(text string) bool {
	if !strings.ContainsAny(text, "eE") {
		isNegativeZero := text[0] == '-' && !v.negative()
		return !isNegativeZero
	}
	digits, negative := strings.CutPrefix(v.unscaled(), "-")
	exponent := len(digits) - 1 - int(v.scale)
	printsPlainly := v.scale >= 0 && exponent >= -6
	if printsPlainly {
		return false
	}
	spelling := digits[:1]
	if negative {
		spelling = "-" + spelling
	}
	if len(digits) > 1 {
		spelling += "." + digits[1:]
	}
	spelling += "E"
	if exponent > 0 {
		spelling += "+"
	}
	return text == spelling+strconv.Itoa(exponent)
}

func (o TextOrigin) checkDated(text string, to Type) error {
	if o.Declared.dated() { // the text is only how a date or a time travels
		return nil
	}
	if o.Declared != Unknown && !o.TypeChosen {
		return readsBackFinite(text, to)
	}
	m, err := parseMoment(text)
	if isOutOfRange(err) || m.infinite != 0 {
		return nil
	}
	if err != nil {
		return err
	}
	if m.hasOffset && to.Kind != Instant {
		return errOffsetLost
	}
	if o.allowsOtherSpellings() {
		return nil
	}

	// Two offsets can spell one instant, and be two keys.
	if o.Key && !o.TypeChosen && m.written == Instant && !strings.HasSuffix(text, "Z") {
		return errOffsetLost
	}

	// Under time.precision.mode=isostring, a timestamp without a zone ends in Z too.
	isISOTimestamp := to.Kind == Timestamp && strings.HasSuffix(text, "Z")
	// A date column may have been widened since the date was sent.
	isEarlierDate := m.written == Date && !o.Key
	sameKind := m.written == to.Kind || isISOTimestamp && m.written == Instant
	switch {
	case isEarlierDate, sameKind && isStandardForm(text, m.written):
		return nil
	case to.Kind == Date:
		return errHasTime
	}
	return errRewritten
}

// readsBackFinite is readsBack for text that may spell an infinity, which some destinations replace.
func readsBackFinite(text string, to Type) error {
	if infinitySign(text) != 0 {
		return errRewritten
	}
	return readsBack(text, to)
}

func (o TextOrigin) checkTime(text string) error {
	if o.Declared == Time {
		return nil
	}
	clock := strings.TrimSuffix(text, "Z") // as Debezium ends a time, with or without a zone
	if o.Declared != Unknown && !o.TypeChosen {
		return readsBack(clock, Type{Kind: Time})
	}
	if _, _, err := parseClock(text); err != nil {
		return err
	}
	isStandard := strings.Count(clock, ":") == 2 && !strings.ContainsAny(clock[1:], ",+-")
	if !isStandard && !o.allowsOtherSpellings() {
		return errRewritten
	}
	return nil
}

// checkJSON lets text that is no JSON pass, since it is stored whole as a JSON string.
func (o TextOrigin) checkJSON(text string) error {
	if o.Declared == JSON || o.TypeChosen {
		return nil
	}
	if jx.DecodeStr(text).Validate() != nil || hasLoneSurrogate(text) {
		return nil
	}
	if first := jx.DecodeStr(text).Next(); first != jx.Object && first != jx.Array {
		return errAmbiguousJSON
	}
	if withLastOfEachKey(text) != text {
		return errRepeatedKey
	}
	return nil
}
