package admin

import (
	"net/http"
	"strings"

	"tailrace/typing"
)

const (
	latestRows   = 20
	maxCellBytes = 1000
)

// rows has every value as its canonical text, so that no reader rounds a number.
type rows struct {
	Names []string    `json:"columns"`
	Cells [][]*string `json:"rows"`
}

func (r *rows) Columns(names []string) error {
	r.Names = append(r.Names, names...)
	return nil
}

func (r *rows) Row(values []typing.Value) error {
	cells := make([]*string, len(values))
	for i, v := range values {
		if text := v.Text(); len(text) > maxCellBytes {
			cells[i] = new(strings.ToValidUTF8(text[:maxCellBytes], "") + "…")
		} else if v.IsSet() {
			cells[i] = &text
		}
	}
	r.Cells = append(r.Cells, cells)
	return nil
}

func (s *Server) latestRows(r *http.Request) (any, error) {
	answer := &rows{Cells: [][]*string{}}
	return answer, s.applier.LatestRows(r.Context(), r.PathValue("name"), latestRows, answer)
}
