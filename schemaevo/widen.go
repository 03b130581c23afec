package schemaevo

import (
	"slices"

	"tailrace/typing"
)

// Widening gives a column a type that holds all of its values, and more.
type Widening struct {
	// To has no Native.
	From, To Column
	// FloatIfExact says that a 64-bit float is better than To's decimal. A warehouse may use one only if
	// it makes sure, in the same transaction, that no stored integer would lose digits.
	FloatIfExact bool
	// Rescales says that To has the precision of From, and another scale. The warehouse must refuse
	// the change unless it finds, in the same transaction, that To holds every stored value. A key
	// changes among the remembered deletes too.
	Rescales bool
}

// commonType returns a type that holds every value of have, and what it can of need. It is text if
// nothing else holds both.
func commonType(have, need typing.Type) typing.Type {
	if wider, found := typing.WidenTo(have, need); found {
		return wider
	}
	holdsBoth, _ := typing.WidenTo(need, have)
	switch {
	case have == need, have == holdsBoth:
		return have
	case have.Kind == typing.Int && need.Kind == typing.Float:
		return typing.Type{Kind: typing.Decimal}
	}
	return typing.Type{Kind: typing.String}
}

// widerType returns the stored type that a column must get to take values of the needed type too.
// It returns the column's own type if no other would help.
func (r Rules) widerType(c Column, need typing.Type) typing.Type {
	joined := commonType(c.Type, need)
	if need.Kind == typing.Unknown || c.Type.Kind == typing.JSON || joined == c.Type {
		return c.Type
	}
	// A warehouse stores an unbounded decimal with bounds of its own. Those may allow fewer digits before
	// or after the point than the column has, so the two are joined again.
	return r.Store(commonType(c.Type, r.Store(joined)))
}

// Widening returns the change by which the warehouse, in place and without loss, makes the table's
// column i take values of the needed type. Key columns and pinned ones are never widened.
func (r Rules) Widening(table Table, i int, need typing.Type) (w Widening, possible bool) {
	c := table.Columns[i]
	to := r.widerType(c, need)
	isWidening := to != c.Type && to.Kind != typing.String
	alterable := r.Widen != nil && !c.Pinned && !slices.Contains(table.Key, c.Source)
	if !isWidening || !alterable {
		return w, false
	}
	to, possible = r.Widen(c, to)
	if !possible {
		return w, false
	}
	floatIfExact := need.Kind == typing.Float && to.Kind == typing.Decimal
	return Widening{From: c, To: Column{Name: c.Name, Source: c.Source, Type: to}, FloatIfExact: floatIfExact}, true
}

// rescaling returns the change that moves the point in the table's column i, which has no digit to spare.
// The column may be a key, since no value changes.
func (r Rules) rescaling(table Table, i int, to typing.Type) (w Widening, possible bool) {
	c := table.Columns[i]
	movesPoint := to.Precision != 0 && to.Precision == c.Type.Precision && to.Scale != c.Type.Scale
	w = Widening{From: c, To: Column{Name: c.Name, Source: c.Source, Type: to}, Rescales: true}
	return w, r.Rescales && movesPoint && !c.Pinned
}

// Repair returns the statements with which a user, once Tailrace is stopped, makes the table's column i
// take values of the needed type. There are none if no other type would help.
func (r Rules) Repair(table Table, i int, need typing.Type) (statements []string) {
	c := table.Columns[i]
	to := r.widerType(c, need)
	isKey := slices.Contains(table.Key, c.Source)
	// A key that becomes text must be spelled as later events spell it, or they would miss their rows.
	// Only for integers does every warehouse do that.
	spelledDifferently := to.Kind == typing.String && c.Type.Kind != typing.Int && !r.RetypeSpellsAsCast
	if to == c.Type || r.Retype == nil || isKey && spelledDifferently {
		return nil
	}
	statements = r.Retype(table, "", c, to)
	if table.KeepsDeletes() && isKey {
		statements = append(statements, r.Retype(table, DeletesSuffix, c, to)...)
	}
	return statements
}

// planWidenings widens only columns that exist. A column that this plan adds is left to the next plan.
func (p *Plan) planWidenings(needs []typing.Field, rules Rules) {
	for _, need := range needs {
		i := p.To.Index(need.Name)
		exists := i >= 0 && p.From.Index(need.Name) >= 0
		alreadyPlanned := slices.ContainsFunc(p.Widen, func(w Widening) bool { return w.To.Source == need.Name })
		if !exists || alreadyPlanned {
			continue
		}
		w, possible := rules.Widening(p.To, i, need.Type)
		if !possible {
			w, possible = rules.rescaling(p.To, i, need.Type)
		}
		if possible {
			p.To.Columns[i] = w.To
			p.Widen = append(p.Widen, w)
		}
	}
}
