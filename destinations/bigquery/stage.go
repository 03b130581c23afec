package bigquery

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"tailrace/cdc"
	"tailrace/destinations"
	"tailrace/destinations/internal/mergesql"
	"tailrace/destinations/internal/routing"
	"tailrace/internal/retry"
)

// stageLife is how long a stage outlasts the time limits of its load and its transaction.
const stageLife = time.Hour

var stageSchema = bigquery.Schema{{Name: "line", Type: bigquery.StringFieldType}}

// stage is the table through which one bulk batch goes. It is never used twice, so a late job
// cannot mix two batches, and the daily limit on a table's loads never applies.
type stage struct {
	*destination
	mirror string
	table  *bigquery.Table
}

func (d *destination) newStage(mirror string) stage {
	return stage{d, mirror, d.tableAt(mirror + "__stage_" + strings.ToLower(rand.Text()))}
}

func (s stage) sqlName() string {
	return dialect.TableAt(s.schemas, routing.Place{Schema: s.table.DatasetID, Table: s.table.TableID}, "")
}

func (s stage) load(ctx context.Context, staging mergesql.Staging, rows []cdc.Row) error {
	if err := s.pace.load(ctx); err != nil {
		return err
	}
	size := sizeOfWrite(len(rows))
	limit := s.timeLimit(size)
	if err := s.create(ctx, 2*limit+stageLife); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, limit+callTimeout)
	defer cancel()
	err := s.fill(limited, staging, rows, limit)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = retry.ErrTimedOut
	}
	return s.classifyWork(err, size, true)
}

func (s stage) create(ctx context.Context, life time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := s.table.Create(ctx, &bigquery.TableMetadata{Schema: stageSchema, Labels: labels(s.mirror, "stage"), ExpirationTime: time.Now().Add(life)})
	// "duplicate" means that the client retried, and found the table that its first attempt made.
	if f, _ := failureOf(err); f.reason == "duplicate" {
		return nil
	}
	return classify(err, false)
}

// fill uploads the rows, and waits for their load job.
func (s stage) fill(ctx context.Context, staging mergesql.Staging, rows []cdc.Row, limit time.Duration) error {
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(writeLines(writer, staging, rows))
	}()
	defer func() {
		reader.Close()
		<-written
	}()
	file := bigquery.NewReaderSource(reader)
	file.SourceFormat = bigquery.JSON
	file.Schema = stageSchema
	loader := s.table.LoaderFrom(file)
	loader.CreateDisposition = bigquery.CreateNever
	loader.WriteDisposition = bigquery.WriteEmpty
	loader.Labels = labels(s.mirror, "load")
	loader.JobTimeout = limit
	loader.JobID = "tailrace"
	loader.AddJobIDSuffix = true
	job, err := loader.Run(ctx)
	if err != nil {
		return err
	}
	status, err := pollUntilDone(ctx, job)
	if err == nil {
		err = status.Err()
	}
	if err != nil {
		return err
	}
	if status.Statistics != nil {
		if loaded, ok := status.Statistics.Details.(*bigquery.LoadStatistics); ok && loaded.OutputRows == int64(len(rows)) {
			return nil
		}
	}
	return fmt.Errorf("%w: load job %s does not confirm all %d rows", destinations.ErrTransient, job.ID(), len(rows))
}

// writeLines writes the same lines that a small batch has in its parameter.
func writeLines(to io.Writer, staging mergesql.Staging, rows []cdc.Row) error {
	w := bufio.NewWriterSize(to, 64<<10)
	var object []byte
	for line := range encodeLines(staging, rows) {
		object = append(object[:0], `{"line":`...)
		object = append(object, line...)
		object = append(object, "}\n"...)
		if _, err := w.Write(object); err != nil {
			return err
		}
	}
	return w.Flush()
}

// drop ignores a failure, since the table expires anyway.
func (s stage) drop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	_ = s.table.Delete(ctx)
}
