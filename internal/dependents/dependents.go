// Package dependents asks a destination how to change a column's type when the user's views or indexes are in the way.
package dependents

import (
	"context"
	"strings"

	"tailrace/schemaevo"
	"tailrace/typing"
)

// Repairer is a Destination in which other objects can keep a column from being altered.
type Repairer interface {
	// PlanRepair looks up what depends on the columns. It changes nothing.
	PlanRepair(ctx context.Context, changes []TypeChange) (Repair, error)
}

// TypeChange gives another type to a column of a table or, with a suffix, of its side table.
type TypeChange struct {
	Table  schemaevo.Table
	Suffix string
	Column schemaevo.Column
	To     typing.Type
	// Native, if set, is the warehouse's name for the type that the column must get.
	Native string
}

// Target is the column as far as its new type goes.
func (c TypeChange) Target() schemaevo.Column { return schemaevo.Column{Type: c.To, Native: c.Native} }

// Repair is how a user makes some type changes. The zero Repair says that nothing of the user's is in the way.
type Repair struct {
	// Recreated are the objects that the statements drop and create again, each as in "view reports.sales".
	Recreated []string
	// Manual are the objects in the way that the statements leave alone.
	Manual []string
	// Statements make the changes. They have no closing semicolons.
	Statements []string
	// Role says who can run the statements, if that matters.
	Role string
}

// IsBlocked reports whether anything of the user's is in the way.
func (r Repair) IsBlocked() bool { return len(r.Recreated)+len(r.Manual) > 0 }

// Advice names what is in the way, and gives the statements. first is
// what must precede them. next is what must follow, and is an SQL comment, so that it can be copied along.
func (r Repair) Advice(first, next string) string {
	var text strings.Builder
	if len(r.Recreated) > 0 {
		text.WriteString("The column cannot be altered under " + strings.Join(r.Recreated, ", ") + ", which the statements below drop and create again. ")
	}
	if len(r.Manual) > 0 {
		text.WriteString("You must drop " + strings.Join(r.Manual, ", ") + " yourself before the statements, and restore that afterwards. ")
	}
	text.WriteString("To repair the table, " + first + " and run")
	if r.Role != "" {
		text.WriteString(", as " + r.Role)
	}
	text.WriteString(": " + strings.Join(r.Statements, "; ") + "; -- Then " + next)
	return text.String()
}
