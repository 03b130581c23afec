package events

import (
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/internal/decode"
	"tailrace/typing"
)

// maxProjections bounds the memory that a topic of ever-changing objects can take.
const maxProjections = 4096

// projector applies the user's choice of columns, masks and types right after decoding, so that no
// later step sees a hidden value.
type projector struct {
	options     config.Table
	log         *zap.Logger
	maskKey     []byte
	projections map[*decode.Shape]*projection
	// optionsChecked is set once the options have been compared with a whole row.
	optionsChecked bool
}

// projection is what the options make of one shape of the source's.
type projection struct {
	shape *decode.Shape
	// sourceIndexes and masked have an entry for each of shape's fields.
	sourceIndexes []int
	masked        []bool
}

// tupleRole says what a tuple is to its event.
type tupleRole uint8

const (
	asRow tupleRole = iota
	// A key keeps all of its columns. Leaving one out is refused once the table's key is known.
	asKey
)

// newProjector returns nil if the options change no column.
func newProjector(options config.Table, log *zap.Logger) *projector {
	if len(options.Include)+len(options.Exclude)+len(options.Mask)+len(options.Types)+len(options.Rename) == 0 {
		return nil
	}
	return &projector{options: options, log: log, maskKey: []byte(options.MaskKey.Reveal())}
}

// excludes goes by the exclude option alone: include leaves out whatever it does not name anyway.
func excludes(options config.Table, column string) bool {
	return !config.Table{Exclude: options.Exclude}.Keeps(column)
}

// hiddenColumns returns nil if the options mask and exclude nothing.
func hiddenColumns(options config.Table) func(column string) bool {
	if len(options.Mask)+len(options.Exclude) == 0 {
		return nil
	}
	return func(source string) bool {
		column := options.ColumnFor(source)
		return options.Masks(column) || excludes(options, column)
	}
}

func (p *projector) apply(e *Event) {
	hasWholeRow := e.Row.Values != nil && !e.Partial
	if hasWholeRow && !p.optionsChecked {
		p.optionsChecked = true
		for _, missing := range p.options.Missing(ColumnNames(e.Row.Shape)) {
			p.log.Warn("check the table's options: " + missing.String())
		}
	}
	e.Row = p.project(e.Row, asRow)
	e.Key = p.project(e.Key, asKey)
	e.OldKey = p.project(e.OldKey, asKey)
}

func (p *projector) project(tuple decode.Tuple, role tupleRole) decode.Tuple {
	if tuple.Shape == nil {
		return tuple
	}
	if p.projections == nil || len(p.projections) >= maxProjections {
		p.projections = map[*decode.Shape]*projection{}
	}
	plan := p.projections[tuple.Shape]
	if plan == nil {
		plan = p.plan(tuple.Shape, role)
		p.projections[tuple.Shape] = plan
	}
	if tuple.Values == nil {
		return decode.Tuple{Shape: plan.shape}
	}
	values := make([]typing.Value, len(plan.sourceIndexes))
	for i, sourceIndex := range plan.sourceIndexes {
		values[i] = tuple.Values[sourceIndex]
		if plan.masked[i] {
			values[i] = typing.Mask(values[i], p.maskKey)
		}
	}
	return decode.Tuple{Shape: plan.shape, Values: values}
}

func (p *projector) plan(shape *decode.Shape, role tupleRole) *projection {
	plan := &projection{shape: &decode.Shape{}}
	for i, field := range shape.Fields {
		kept, masked := p.treatmentOf(field.Name)
		if role == asRow && !kept {
			continue
		}
		chosen, hasChosenType := p.options.TypeOf(field.Name)
		if masked {
			field.Type = typing.Type{Kind: typing.String}
		} else if hasChosenType {
			field.Type = typing.Type{Kind: typing.KindNamed(chosen.Kind), Precision: chosen.Precision, Scale: chosen.Scale}
		}
		plan.shape.Fields = append(plan.shape.Fields, field)
		plan.sourceIndexes = append(plan.sourceIndexes, i)
		plan.masked = append(plan.masked, masked)
	}
	return plan
}

// treatmentOf says what the options do to a column. In an append table, the copy of a column that
// the message's key holds is hidden with that column.
func (p *projector) treatmentOf(column string) (kept, masked bool) {
	kept = p.options.Keeps(column)
	masked = p.options.Masks(column)
	for p.options.Append {
		original, isCopy := decode.KeyCopyOf(column)
		if !isCopy {
			break
		}
		kept = kept && !excludes(p.options, original)
		masked = masked || p.options.Masks(original)
		column = original
	}
	return kept, masked
}
