package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"tailrace/cmd/internal/verify"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/heldfile"
	"tailrace/internal/rowoffsets"
	"tailrace/schemaevo"
)

// Holder is a client of the instance that holds a DuckDB file.
type Holder struct {
	client *Client
	locked *heldfile.LockedError
	// file goes with every request, since another instance may take over the address.
	file fileRequest
}

// ReachHolder fails unless the instance at address, or else at the configured one, holds the locked file.
func ReachHolder(ctx context.Context, cfg config.Admin, address string, locked *heldfile.LockedError) (*Holder, error) {
	client, err := NewClient(cfg, address)
	if err != nil {
		return nil, err
	}
	var held heldFile
	if err := client.call(ctx, "/v1/duckdb", nil, &held); err != nil {
		return nil, err
	}
	if held.File == "" || held.File != locked.FileID {
		return nil, fmt.Errorf("the instance at %s holds another file (%.200q): give the right one's address with TAILRACE_ADMIN_ADDR or --url",
			client.base.Redacted(), held.Destination)
	}
	return &Holder{client: client, locked: locked, file: fileRequest{held.File}}, nil
}

// SQL returns what `tailrace sql` prints for a read-only statement.
func (h *Holder) SQL(ctx context.Context, statement string, asJSON bool) (string, error) {
	var answer sqlAnswer
	err := h.client.call(ctx, "/v1/duckdb/sql", sqlRequest{h.file, statement, asJSON}, &answer)
	return answer.Output, err
}

// remoteError has the text of an error in the instance, and its class if it has one.
type remoteError struct {
	text  string
	class error
}

func (e remoteError) Error() string { return e.text }
func (e remoteError) Unwrap() error { return e.class }

// Verify is verify.Run in the instance.
func (h *Holder) Verify(ctx context.Context, options verify.Options, repair bool, report func(*verify.Table) error) error {
	response, err := h.client.withoutTimeout().send(ctx, "/v1/duckdb/verify", verifyRequest{h.file, options.Tables, options.Sample, options.Adopted, repair})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.Join(h.client.decodeResponse(response, new(any)), errors.New("nothing was compared"))
	}

	lines := json.NewDecoder(response.Body)
	for {
		var line verifyLine
		if err := lines.Decode(&line); err != nil {
			return fmt.Errorf("interrupted before every table was compared: %w", err)
		}
		switch {
		case line.NoSuchTable:
			return remoteError{line.Error, verify.ErrNoTable}
		case line.Error != "":
			return errors.New(line.Error)
		case line.Done:
			return nil
		case line.Result != nil:
			err = report(line.Result)
		default:
			_, err = io.WriteString(options.Progress, line.Progress)
		}
		if err != nil {
			return err
		}
	}
}

// Destination returns the file as `tailrace check` needs it: it can only describe tables.
func (h *Holder) Destination() destinations.Destination { return heldDestination{h} }

type heldDestination struct{ *Holder }

var errOnlyDescribes = errors.New("the file is in use, so its tables can only be described")

func (d heldDestination) String() string { return "DuckDB file " + d.locked.Path }

func (d heldDestination) Rules() schemaevo.Rules { return d.locked.Rules }

func (d heldDestination) describe(ctx context.Context, table string, offsets bool) (answer tableDescription, err error) {
	err = d.client.call(ctx, "/v1/duckdb/describe", describeRequest{d.file, table, offsets}, &answer)
	return answer, err
}

func (d heldDestination) Describe(ctx context.Context, table string) (schemaevo.Table, error) {
	description, err := d.describe(ctx, table, false)
	if err != nil {
		return schemaevo.Table{}, err
	}
	return description.restore(table)
}

// HighestOffsets implements rowoffsets.Aggregator.
func (d heldDestination) HighestOffsets(ctx context.Context, table schemaevo.Table) (rowoffsets.ByPartition, error) {
	description, err := d.describe(ctx, table.Name, true)
	return description.Offsets, err
}

// Probe has nothing to try, since the instance has opened the file for writing.
func (heldDestination) Probe(context.Context) ([]string, error) { return nil, nil }

func (heldDestination) ProbeTable(context.Context, string) ([]string, error) { return nil, nil }

func (heldDestination) Evolve(context.Context, schemaevo.Plan) error { return errOnlyDescribes }

func (heldDestination) Write(context.Context, destinations.Batch) (destinations.Result, error) {
	return destinations.Result{}, errOnlyDescribes
}

func (heldDestination) Read(context.Context, schemaevo.Table, destinations.Selection, func(destinations.StoredRow) error) error {
	return errOnlyDescribes
}

func (heldDestination) ForgetDeletes(context.Context, schemaevo.Table, time.Time) error {
	return errOnlyDescribes
}

func (heldDestination) Query(context.Context, string, destinations.RowWriter) error {
	return errOnlyDescribes
}

func (heldDestination) Close() error { return nil }
