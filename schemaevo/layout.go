package schemaevo

import (
	"fmt"

	"tailrace/internal/tablelayout"
)

// planLayout gives a table that is being created or adopted its layout. Only a new one must be able to have it.
func (p *Plan) planLayout(wanted tablelayout.Layout, rules Rules) error {
	if wanted.IsZero() || p.From.ID != "" {
		return nil
	}
	var columns []tablelayout.Column
	for _, c := range p.To.Columns {
		if !IsOwn(c.Source) {
			columns = append(columns, tablelayout.Column{Source: c.Source, Name: c.Name, Kind: c.Type.Kind})
		}
	}
	p.Layout = wanted.InWarehouse(columns)
	if p.From.Exists {
		return nil
	}
	if err := rules.Layout.Check(wanted, columns); err != nil {
		return fmt.Errorf("table %q cannot be created: %w", p.To.Name, err)
	}
	return nil
}
