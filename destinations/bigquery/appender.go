package bigquery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/managedwriter"
	"google.golang.org/api/option"
	"google.golang.org/grpc"

	"tailrace/destinations"
	"tailrace/schemaevo"
)

const (
	// maxConnections is how many of the Write API's connections an instance opens, however many tables it has.
	maxConnections = 16
	// requestsPerConnection may be in flight at once. The client adds a connection when all have a fifth of that.
	requestsPerConnection = 20
	// appendTimeout covers the largest request at the 1 MB a second that a connection is sure to carry.
	appendTimeout = time.Minute
)

// appender sends rows to the default streams of changes tables. It connects when it is first used.
type appender struct {
	dataset
	endpoint writeEndpoint

	mu sync.Mutex
	// client is nil before the first append, and after one that left its connections in doubt.
	client *writeClient
}

// writeClient is managedwriter's client with its open streams.
type writeClient struct {
	*managedwriter.Client
	// alive ends when the client is closed.
	alive  context.Context
	cancel context.CancelFunc
	// streams has a *tableStream for each mirror's name.
	streams sync.Map
}

// tableStream is the default stream of one changes table.
type tableStream struct {
	*managedwriter.ManagedStream
	cancel context.CancelFunc
	// tableID and revision tell whether the changes table may have been made again since the stream was opened.
	tableID  string
	revision int64
}

// check returns an error if the settings do not say where to append.
func (a *appender) check() error { return a.endpoint.check() }

// append sends one request and waits for its acknowledgement. It does not retry, which could reorder requests.
func (a *appender) append(ctx context.Context, table schemaevo.Table, rows [][]byte) error {
	client, err := a.connect()
	if err != nil {
		return err
	}
	timed, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	stream, err := client.streamOf(timed, a.dataset, table)
	if err != nil {
		return classifyAppend(ctx, err)
	}
	pending, err := stream.AppendRows(timed, rows)
	if err != nil {
		// The client never opens a connection again that has once failed to open.
		a.disconnectUnlessDone(ctx, client)
		return classifyAppend(ctx, err)
	}
	reply, err := pending.FullResponse(timed)
	switch {
	case len(reply.GetRowErrors()) > 0:
		return fmt.Errorf("%w: the Storage Write API found fault with %d rows", destinations.ErrRejected, len(reply.GetRowErrors()))
	case err == nil && reply.GetAppendResult() == nil:
		return fmt.Errorf("%w: BigQuery's reply does not confirm the append", destinations.ErrTransient)
	case err != nil && timed.Err() != nil:
		// Replies come in order, so every later request on this connection would wait too.
		a.disconnectUnlessDone(ctx, client)
	}
	return classifyAppend(ctx, err)
}

func (a *appender) connect() (*writeClient, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.client != nil {
		return a.client, nil
	}
	channel, err := a.endpoint.dial()
	if err != nil {
		return nil, err
	}
	a.client, err = newWriteClient(a.project, channel)
	return a.client, err
}

// newWriteClient is given its channel, so that the library looks for neither credentials nor an address, and adds no telemetry.
func newWriteClient(project string, channel *grpc.ClientConn) (*writeClient, error) {
	alive, cancel := context.WithCancel(context.Background())
	client, err := managedwriter.NewClient(alive, project, option.WithGRPCConn(channel), option.WithTelemetryDisabled(),
		managedwriter.WithMultiplexing(), managedwriter.WithMultiplexPoolLimit(maxConnections), managedwriter.WithDefaultInflightRequests(requestsPerConnection))
	if err != nil {
		cancel()
		return nil, errors.Join(fmt.Errorf("set up the Storage Write API's client: %w", err), channel.Close())
	}
	return &writeClient{Client: client, alive: alive, cancel: cancel}, nil
}

// disconnectUnlessDone closes the client, unless it is the caller who gave up. Other tables' requests fail as transient.
func (a *appender) disconnectUnlessDone(ctx context.Context, client *writeClient) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ctx.Err() == nil && a.client == client {
		a.closeClient()
	}
}

func (a *appender) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closeClient()
}

// closeClient needs a.mu.
func (a *appender) closeClient() {
	if a.client == nil {
		return
	}
	a.client.cancel() // or Close would wait for a connection that is being opened
	_ = a.client.Close()
	a.client = nil
}

// forget has the table's next append open its stream again.
func (a *appender) forget(table string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.client != nil {
		a.client.closeStream(table)
	}
}

// streamOf is not called for one table twice at once.
func (c *writeClient) streamOf(ctx context.Context, in dataset, table schemaevo.Table) (*tableStream, error) {
	stored, _ := c.streams.Load(table.Name)
	if open, ok := stored.(*tableStream); ok && open.tableID == table.ID && open.revision == table.Revision {
		return open, nil
	}
	c.closeStream(table.Name)

	// The stream keeps the context that it is opened with, so the caller's may end only the opening.
	life, cancel := context.WithCancel(c.alive)
	stop := context.AfterFunc(ctx, cancel)
	schema, changes := dialect.InCatalog(in.schemas, table.Name, destinations.ChangesSuffix)
	opened, err := c.NewManagedStream(life, managedwriter.WithType(managedwriter.DefaultStream), managedwriter.WithSchemaDescriptor(changeDescriptor()),
		managedwriter.WithDestinationTable(managedwriter.TableParentFromParts(in.project, schema, changes)))
	inTime := stop()
	if err != nil {
		cancel()
		return nil, err
	}
	stream := &tableStream{ManagedStream: opened, cancel: cancel, tableID: table.ID, revision: table.Revision}
	if !inTime {
		stream.close()
		return nil, ctx.Err()
	}
	c.streams.Store(table.Name, stream)
	return stream, nil
}

func (c *writeClient) closeStream(table string) {
	stored, _ := c.streams.LoadAndDelete(table)
	if stream, ok := stored.(*tableStream); ok {
		stream.close()
	}
}

func (s *tableStream) close() {
	_ = s.Close() // it returns io.EOF when all is well
	s.cancel()
}
