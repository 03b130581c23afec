package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/bigquery"
	rest "google.golang.org/api/bigquery/v2"
)

const (
	// replyWait is how long BigQuery holds a request open for its job to end.
	replyWait = time.Minute
	// callTimeout bounds a call that runs no job, inside which the client retries by itself.
	callTimeout = 30 * time.Second
	// cleanupTimeout bounds cancelling a job or dropping a stage. If that fails, the job times out or the
	// stage expires.
	cleanupTimeout = 3 * time.Second

	firstPoll   = 50 * time.Millisecond
	slowestPoll = 2 * time.Second

	// maxQueryBytes is BigQuery's 1 MB for a query's text, on the stricter reading of M.
	maxQueryBytes = 1_000_000
)

var resendPauses = []time.Duration{250 * time.Millisecond, time.Second, 4 * time.Second}

// statement is one request's SQL. Each statement of Tailrace's own has a golden file.
type statement struct {
	// table and work become the job's labels.
	table, work string
	size        workSize
	sql         string
	parameters  []*rest.QueryParameter
	// lines, unless nil, is one more parameter, already encoded as JSON.
	lines []byte
	// holdsRows says that the parameters have row values, which an error message might quote.
	holdsRows bool
	// cacheable lets BigQuery repeat an earlier result, for free, as long as the table has not changed.
	cacheable bool
}

func (s statement) checkLength() error {
	if len(s.sql) > maxQueryBytes {
		return fmt.Errorf("table %q: %w", s.table, errTextTooLong)
	}
	return nil
}

func textParameter(name, value string) *rest.QueryParameter {
	return &rest.QueryParameter{
		Name: name, ParameterType: &rest.QueryParameterType{Type: "STRING"},
		// An empty value would be left out, and so be NULL.
		ParameterValue: &rest.QueryParameterValue{Value: value, ForceSendFields: []string{"Value"}},
	}
}

// outcome has the few rows that our statements return, as text.
type outcome struct {
	rows   [][]string
	billed int64
}

// run runs a statement as one job. Running it again is left to the caller, so that every retry is paced.
func (d *destination) run(ctx context.Context, s statement) (outcome, error) {
	if err := s.checkLength(); err != nil {
		return outcome{}, err
	}
	limit := d.timeLimit(s.size)
	request := &rest.QueryRequest{
		Query: s.sql, UseLegacySql: new(false), UseQueryCache: new(s.cacheable),
		Location: d.cfg.Location, Labels: labels(s.table, s.work), RequestId: rand.Text(),
		JobTimeoutMs: limit.Milliseconds(), TimeoutMs: replyWait.Milliseconds(),
	}
	if len(s.parameters) > 0 {
		request.ParameterMode = "NAMED"
		request.QueryParameters = s.parameters
	}
	reply, err := d.submit(ctx, request, s.lines)
	if err != nil {
		return outcome{}, d.classifyWork(err, s.size, s.holdsRows)
	}
	err = d.follow(ctx, reply, limit)
	d.pace.spend(s.table, reply.TotalBytesBilled)
	return outcome{texts(reply.Rows), reply.TotalBytesBilled}, d.classifyWork(err, s.size, s.holdsRows)
}

// submit repeats a request whose reply was lost. BigQuery knows it by its requestId for 15 minutes. It
// answers with the job that it has started already or, if that has ended, with an error that names it.
func (d *destination) submit(ctx context.Context, request *rest.QueryRequest, lines []byte) (*rest.QueryResponse, error) {
	reply, err := d.post(ctx, request, lines)
	if neverSent(err) {
		return nil, err
	}
	for _, pause := range resendPauses {
		if !isReplyLost(err) {
			break
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
		reply, err = d.post(ctx, request, lines)
	}
	if job := existingJob(err); job != nil {
		return &rest.QueryResponse{JobReference: job}, nil
	}
	return reply, err
}

// pollUntilDone waits for a job to end. The client's own Wait will not do: when a query has failed with
// rateLimitExceeded or internalError, it takes that for an error of its request, and asks again for ever.
func pollUntilDone(ctx context.Context, job *bigquery.Job) (status *bigquery.JobStatus, err error) {
	status = job.LastStatus()
	wait := firstPoll
	for status == nil || !status.Done() {
		if err := sleep(ctx, wait); err != nil {
			return status, err
		}
		if status, err = job.Status(ctx); err != nil {
			return status, err
		}
		wait = min(wait*3/2, slowestPoll)
	}
	return status, nil
}

func texts(rows []*rest.TableRow) [][]string {
	table := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row.F {
			text, _ := cell.V.(string)
			table[i] = append(table[i], text)
		}
	}
	return table
}

// getTable returns what BigQuery knows of a table, or nil for a table that does not exist.
func (d *destination) getTable(ctx context.Context, table string) (*bigquery.TableMetadata, error) {
	return d.getTableAs(ctx, table, bigquery.BasicMetadataView)
}

func (d *destination) getTableAs(ctx context.Context, table string, view bigquery.TableMetadataView) (*bigquery.TableMetadata, error) {
	return d.fetchTable(ctx, d.tableAt(table), view)
}

func (d *destination) fetchTable(ctx context.Context, table *bigquery.Table, view bigquery.TableMetadataView) (*bigquery.TableMetadata, error) {
	if err := d.pace.get(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := table.Metadata(ctx, bigquery.WithMetadataView(view))
	if isNotFound(err) && table.DatasetID != d.name { // the dataset too may be still to be made
		return nil, nil
	}
	err = classify(err, false)
	if errors.Is(err, errNoTable) {
		return nil, nil
	}
	return found, err
}
