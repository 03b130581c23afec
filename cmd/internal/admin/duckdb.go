package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tailrace/cmd/internal/rowtext"
	"tailrace/internal/heldfile"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
	"tailrace/typing"
)

// maxAnswerBytes bounds what a statement prints. The answer is held whole, so that a slow client delays no write.
const maxAnswerBytes = 32 << 20

var (
	errOtherFile      = errors.New("the instance does not hold this DuckDB file")
	errAnswerTooLarge = fmt.Errorf("its answer is larger than %d MiB; ask for less, or stop `tailrace run`", maxAnswerBytes>>20)
)

// fileRequest is the part of a request that says which file it is for. An empty File is for any.
type fileRequest struct {
	File string `json:"file,omitempty"`
}

type heldFile struct {
	File        string `json:"file"`
	Destination string `json:"destination"`
}

type sqlRequest struct {
	fileRequest
	Statement string `json:"statement"`
	JSON      bool   `json:"json"`
}

type sqlAnswer struct {
	Output string `json:"output"`
}

type describeRequest struct {
	fileRequest
	Table   string `json:"table"`
	Offsets bool   `json:"offsets"`
}

// tableDescription has what schemaevo.Restore needs.
type tableDescription struct {
	Exists   bool                   `json:"exists"`
	Columns  []schemaevo.Column     `json:"columns"`
	Dropped  []string               `json:"dropped"`
	Metadata string                 `json:"metadata"`
	Offsets  rowoffsets.ByPartition `json:"offsets,omitempty"`
}

func (s *Server) holder(wanted string) (heldfile.Holder, error) {
	holder, holdsFile := s.dest.(heldfile.Holder)
	if !holdsFile || wanted != "" && wanted != holder.FileID() {
		return nil, fmt.Errorf("%w: it writes to %s", errOtherFile, s.dest)
	}
	return holder, nil
}

// readFileRequest decodes the body into request, of which file is a part.
func (s *Server) readFileRequest(r *http.Request, request any, file *fileRequest) (heldfile.Holder, error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(request); err != nil {
		return nil, badRequest("the body must be a JSON object of up to %d bytes, as /v1/openapi.yaml describes: %w", maxBodyBytes, err)
	}
	return s.holder(file.File)
}

func (s *Server) identifyFile(*http.Request) (any, error) {
	holder, err := s.holder("")
	if err != nil {
		return nil, err
	}
	return heldFile{File: holder.FileID(), Destination: s.dest.String()}, nil
}

func (s *Server) querySQL(r *http.Request) (any, error) {
	var request sqlRequest
	holder, err := s.readFileRequest(r, &request, &request.fileRequest)
	if err != nil {
		return nil, err
	}
	var output boundedText
	printer := &boundedPrinter{Printer: rowtext.New(&output, request.JSON)}
	if err := holder.QueryReadOnly(r.Context(), request.Statement, printer); err != nil {
		return nil, err
	}
	if err := printer.Flush(); err != nil {
		return nil, fmt.Errorf("%w: %w", heldfile.ErrRefused, err)
	}
	return sqlAnswer{output.text.String()}, nil
}

// boundedText bounds what is printed, which padding can make much longer than the values.
type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxAnswerBytes {
		return 0, errAnswerTooLarge
	}
	return b.text.Write(p)
}

// boundedPrinter bounds the values, which a Printer may hold until it knows the widths of the columns.
type boundedPrinter struct {
	rowtext.Printer
	size int
}

func (b *boundedPrinter) Row(values []typing.Value) error {
	const leastPadding = 2
	for _, v := range values {
		b.size += len(v.Text()) + leastPadding
	}
	if b.size > maxAnswerBytes {
		return errAnswerTooLarge
	}
	return b.Printer.Row(values)
}

func (s *Server) describeTable(r *http.Request) (any, error) {
	var request describeRequest
	if _, err := s.readFileRequest(r, &request, &request.fileRequest); err != nil {
		return nil, err
	}
	table, err := s.dest.Describe(r.Context(), request.Table)
	if err != nil {
		return nil, err
	}
	description := tableDescription{Exists: table.Exists, Columns: slices.Concat(table.Columns, table.Others), Dropped: table.Dropped}
	if table.ID != "" || table.HasTruncate() {
		if description.Metadata, err = table.Metadata(); err != nil {
			return nil, err
		}
	}
	if request.Offsets && table.ID != "" {
		description.Offsets, err = rowoffsets.Read(r.Context(), s.dest, table)
	}
	return description, err
}

func (d tableDescription) restore(name string) (schemaevo.Table, error) {
	if !d.Exists {
		return schemaevo.Table{Name: name}.Inherit(d.Metadata), nil
	}
	table, err := schemaevo.Restore(name, d.Columns, d.Metadata)
	table.Dropped = d.Dropped
	return table.Inherit(d.Metadata), err
}
