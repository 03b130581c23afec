package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"tailrace/applier"
	"tailrace/dlq"
	"tailrace/internal/metrics"
)

const tableRoute = "POST /v1/tables/{name}/{action}"

// tableOptions is the body of a request about a table. It may be left out.
type tableOptions struct {
	DryRun bool `json:"dry_run"`
}

func (s *Server) controlTable(r *http.Request) (any, error) {
	var options tableOptions
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&options); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf(`%w: the body must be empty, or like {"dry_run": true}: %w`, dlq.ErrBadRequest, err)
	}
	// Otherwise ?dry_run=true would be passed over, and rows removed.
	if r.URL.RawQuery != "" {
		return nil, fmt.Errorf(`%w: this route takes no query; for a dry run, send the body {"dry_run": true}`, dlq.ErrBadRequest)
	}
	return s.applier.Control(r.Context(), applier.TableRequest{Table: r.PathValue("name"), Action: r.PathValue("action"), DryRun: options.DryRun})
}

// Control waits for as long as the action takes.
func (c *Client) Control(ctx context.Context, request applier.TableRequest) (outcome applier.TableOutcome, err error) {
	path := "/v1/tables/" + url.PathEscape(request.Table) + "/" + url.PathEscape(request.Action)
	err = c.withoutTimeout().call(ctx, path, tableOptions{DryRun: request.DryRun}, &outcome)
	return outcome, err
}

// Status returns the instance's status, which has the whole group's tables.
func (c *Client) Status(ctx context.Context) (status metrics.Status, err error) {
	err = c.call(ctx, "/v1/status", nil, &status)
	return status, err
}
