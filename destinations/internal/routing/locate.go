package routing

import (
	"fmt"
	"slices"
	"strings"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

// A warehouse with comments keeps the mark in that of a bookkeeping column. Both are a stored format.
const (
	MarkedColumn = "_cdc_partition"
	markPrefix   = "Tailrace keeps this table's side tables in schema "
	// RemoveComment is Mirror.Unmark for such a warehouse.
	RemoveComment = "remove the comment on its column " + MarkedColumn
)

// Comment is the mark that names a side schema.
func Comment(side string) string { return markPrefix + side }

// MarkIn returns the side schema that a comment names, or "" if it is no mark.
func MarkIn(comment string) string {
	side, isMark := strings.CutPrefix(comment, markPrefix)
	if !isMark {
		return ""
	}
	return side
}

// Mirror is what the catalog says of a mirror. One that does not exist has no columns.
type Mirror struct {
	Name    string
	Columns []schemaevo.Column
	// Mark is the schema that the mirror's mark names, if it has one.
	Mark string
	// Unmark tells a user how to remove the mark.
	Unmark string
}

func (m Mirror) hasBookkeeping() bool {
	return slices.ContainsFunc(m.Columns, func(c schemaevo.Column) bool { return schemaevo.NormalizeName(c.Name) == MarkedColumn })
}

// Locate finds where a mirror's side tables are, or are to be made, and has Place answer accordingly.
// hasMetadata tells whether a place has a table with the metadata's suffix. It is not called unless a side schema is involved.
func (s Schemas) Locate(mirror Mirror, hasMetadata func(Place) (bool, error)) error {
	side, err := s.findSide(mirror, hasMetadata)
	if err != nil {
		return err
	}
	s.sides.Store(mirror.Name, side)
	return nil
}

func (s Schemas) findSide(mirror Mirror, hasMetadata func(Place) (bool, error)) (string, error) {
	isMarked := mirror.Mark != ""
	side := mirror.Mark
	if !isMarked {
		side = s.configuredSide(mirror.Name)
	}
	if side == "" {
		return "", nil
	}
	beside := s.Place(mirror.Name, "")
	isBeside, err := hasMetadata(beside)
	if err != nil {
		return "", err
	}
	aside := s.inSideSchema(mirror.Name, side)
	isAside, err := hasMetadata(aside)
	if err != nil {
		return "", err
	}
	switch {
	case isMarked && isBeside:
		return "", fmt.Errorf("table %q has its side tables in schema %q, but %s exists too, so either may be out of date: "+
			"stop any instance of an earlier release, drop the table and both sets of side tables, and rebuild it", mirror.Name, side, beside.metadata())
	case isMarked && !isAside:
		return "", fmt.Errorf("table %q has its side tables in schema %q, but %s is gone or hidden from this role: "+
			"grant access to it, or restore it; if the table was renamed or moved, rename its side tables to match; if it is a copy to be adopted, %s",
			mirror.Name, side, aside.metadata(), mirror.Unmark)
	case isBeside:
		return "", nil
	case !isAside && mirror.hasBookkeeping():
		return "", fmt.Errorf("table %q has Tailrace's columns, but its metadata is neither %s nor %s: "+
			"set TAILRACE_SIDE_SCHEMA to the schema that has it; if the table is a copy to be adopted, drop its _cdc_ columns",
			mirror.Name, beside.metadata(), aside.metadata())
	}
	return side, nil
}

// metadata names the place's table of metadata, for a message.
func (p Place) metadata() string { return p.Schema + "." + p.Table + destinations.MetadataSuffix }
