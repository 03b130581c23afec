package bigquery

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"tailrace/cdc"
	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/retry"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
	"tailrace/typing"
)

var acknowledged = &storagepb.AppendRowsResponse{Response: &storagepb.AppendRowsResponse_AppendResult_{AppendResult: &storagepb.AppendRowsResponse_AppendResult{}}}

// writeAPI acknowledges every request, unless answer says otherwise.
type writeAPI struct {
	storagepb.UnimplementedBigQueryWriteServer
	answer func(context.Context, *storagepb.AppendRowsRequest) (*storagepb.AppendRowsResponse, error)

	streamsOpened, connections atomic.Int64
}

func (w *writeAPI) GetWriteStream(context.Context, *storagepb.GetWriteStreamRequest) (*storagepb.WriteStream, error) {
	w.streamsOpened.Add(1)
	return &storagepb.WriteStream{Location: "us"}, nil
}

func (w *writeAPI) AppendRows(connection storagepb.BigQueryWrite_AppendRowsServer) error {
	w.connections.Add(1)
	for {
		request, err := connection.Recv()
		reply := acknowledged
		if err == nil && w.answer != nil {
			reply, err = w.answer(connection.Context(), request)
		}
		if err == nil {
			err = connection.Send(reply)
		}
		if err != nil {
			return err
		}
	}
}

func (w *writeAPI) serve(t *testing.T, listener net.Listener, options ...grpc.ServerOption) {
	server := grpc.NewServer(append(options, grpc.MaxRecvMsgSize(20_000_000))...)
	storagepb.RegisterBigQueryWriteServer(server, w)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

// appendingTo has no REST client, so an append that ran a job or read metadata would panic.
func appendingTo(t *testing.T, endpoint writeEndpoint) *destination {
	d := &destination{appender: &appender{dataset: newDataset("p", "d", config.Routing{}), endpoint: endpoint}}
	t.Cleanup(d.appender.close)
	return d
}

// inMemory runs the test on a fake clock.
func (w *writeAPI) inMemory(t *testing.T, test func(*testing.T, *destination)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Hour) }) // the client gives a replaced connection time to drain
		listener := bufconn.Listen(1 << 20)
		w.serve(t, listener)
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
		test(t, appendingTo(t, writeEndpoint{origin: "http://127.0.0.1:1", connections: &http.Transport{DialContext: dial}}))
	})
}

// notes is a batch with a change for each text.
func notes(table string, texts ...string) stream.Batch {
	batch := stream.Batch{Table: schemaevo.Table{Name: table, ID: "id", Key: []string{"id"}, Columns: []schemaevo.Column{column("id", typing.Float), column("note", typing.String)}}}
	for i, text := range texts {
		change := cdc.Change{Stamp: cdc.Stamp{Offset: int64(i)}, Values: []typing.Value{typing.NewFloat(1), typing.NewString(text)}}
		batch.Changes = append(batch.Changes, stream.Change{Topic: "topic", Change: change})
	}
	return batch
}

func TestLargeBatchIsAppendedInOrderOneRequestAtATime(t *testing.T) {
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{Name: new("change"), MessageType: []*descriptorpb.DescriptorProto{changeDescriptor()}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	descriptor := file.Messages().Get(0)
	var offsets []int64
	api := &writeAPI{answer: func(_ context.Context, request *storagepb.AppendRowsRequest) (*storagepb.AppendRowsResponse, error) {
		for _, row := range request.GetProtoRows().GetRows().GetSerializedRows() {
			message := dynamicpb.NewMessage(descriptor)
			if err := proto.Unmarshal(row, message); err != nil || len(message.GetUnknown()) > 0 {
				t.Errorf("a row does not match its descriptor: %v", err)
			}
			offsets = append(offsets, message.Get(descriptor.Fields().ByName("kafka_offset")).Int())
		}
		if len(offsets) > 3 {
			return nil, status.Error(codes.Unavailable, "try again")
		}
		return acknowledged, nil
	}}
	api.inMemory(t, func(t *testing.T, d *destination) {
		small, large := strings.Repeat("x", requestBytes/3), strings.Repeat("x", maxChangeBytes-1000)
		result, err := d.Append(t.Context(), notes("t", small, small, large, small, large))
		synctest.Wait()
		if !errors.Is(err, destinations.ErrTransient) || result.Requests != 3 || result.Applied != 0 || !slices.Equal(offsets, []int64{0, 1, 2, 3}) {
			t.Errorf("got %+v and %v after offsets %v; want nothing sent after the third request, which failed", result, err, offsets)
		}
	})
}

func TestChangesThatCannotBeAppendedAreRejectedBeforeAnyIsSent(t *testing.T) {
	notANumber := notes("t", "a", "b")
	notANumber.Changes[1].Values[0] = typing.NewFloat(math.NaN())
	api := &writeAPI{}
	api.inMemory(t, func(t *testing.T, d *destination) {
		for _, batch := range []stream.Batch{notANumber, notes("t", "a", strings.Repeat("x", maxChangeBytes))} {
			if _, err := d.Append(t.Context(), batch); !errors.Is(err, destinations.ErrRejected) || api.connections.Load() > 0 {
				t.Errorf("got %v, with %d connections", err, api.connections.Load())
			}
		}
	})
}

func TestAppendErrorsAreClassifiedAndRecoveredFrom(t *testing.T) {
	const value = "a private value"
	type answer = func(context.Context) (*storagepb.AppendRowsResponse, error)
	endsWith := func(code codes.Code, message string) answer {
		return func(context.Context) (*storagepb.AppendRowsResponse, error) { return nil, status.Error(code, message) }
	}
	refuses := func(refusal *status.Status, rows ...*storagepb.RowError) answer {
		return func(context.Context) (*storagepb.AppendRowsResponse, error) {
			return &storagepb.AppendRowsResponse{Response: &storagepb.AppendRowsResponse_Error{Error: refusal.Proto()}, RowErrors: rows}, nil
		}
	}
	invalid := status.New(codes.InvalidArgument, value)
	mismatch, _ := invalid.WithDetails(&storagepb.StorageError{Code: storagepb.StorageError_SCHEMA_MISMATCH_EXTRA_FIELDS, ErrorMessage: value})
	for name, c := range map[string]struct {
		answer answer
		// class is nil for a permanent error.
		class error
		says  string
	}{
		"restart":    {endsWith(codes.Unavailable, "draining"), destinations.ErrTransient, "draining"},
		"idle":       {endsWith(codes.Aborted, "inactive"), destinations.ErrTransient, "inactive"},
		"internal":   {endsWith(codes.Internal, value), destinations.ErrTransient, "Internal"},
		"throughput": {refuses(status.New(codes.ResourceExhausted, "Exceeds quota")), retry.ErrBusy, "Exceeds quota"},
		"too large":  {endsWith(codes.ResourceExhausted, "grpc: received message larger than max (5000000 vs. 4194304)"), destinations.ErrRejected, "larger than max"},
		"no result": {func(context.Context) (*storagepb.AppendRowsResponse, error) {
			return &storagepb.AppendRowsResponse{}, nil
		}, destinations.ErrTransient, "confirm"},
		"silence": {func(ctx context.Context) (*storagepb.AppendRowsResponse, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, destinations.ErrTransient, "did not reply"},
		"dropped":    {endsWith(codes.NotFound, "no such entity"), destinations.ErrTableChanged, "no such entity"},
		"bad row":    {refuses(invalid, &storagepb.RowError{Message: value}), destinations.ErrRejected, "1 rows"},
		"schema":     {refuses(mismatch), nil, "SCHEMA_MISMATCH_EXTRA_FIELDS"},
		"permission": {endsWith(codes.PermissionDenied, "denied"), nil, "dataEditor"},
	} {
		t.Run(name, func(t *testing.T) {
			var failed atomic.Bool
			api := &writeAPI{answer: func(ctx context.Context, _ *storagepb.AppendRowsRequest) (*storagepb.AppendRowsResponse, error) {
				if failed.Swap(true) {
					return acknowledged, nil
				}
				return c.answer(ctx)
			}}
			api.inMemory(t, func(t *testing.T, d *destination) {
				_, err := d.Append(t.Context(), notes("t", value))
				if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), value) {
					t.Fatalf("got %v, want an error that says %q and quotes no value", err, c.says)
				}
				for _, class := range []error{destinations.ErrTransient, retry.ErrBusy, destinations.ErrTableChanged, destinations.ErrRejected} {
					if errors.Is(err, class) != errors.Is(c.class, class) {
						t.Errorf("got %v, want the class %v", err, c.class)
					}
				}
				if _, err := d.Append(t.Context(), notes("t", value)); err != nil {
					t.Errorf("the next append gave %v", err)
				}
			})
		})
	}
}

func TestHundredsOfTablesShareAFewConnections(t *testing.T) {
	const tables = 300
	api := &writeAPI{answer: func(context.Context, *storagepb.AppendRowsRequest) (*storagepb.AppendRowsResponse, error) {
		time.Sleep(50 * time.Millisecond)
		return acknowledged, nil
	}}
	api.inMemory(t, func(t *testing.T, d *destination) {
		var workers sync.WaitGroup
		for i := range tables {
			workers.Go(func() {
				for range 10 {
					if _, err := d.Append(t.Context(), notes(fmt.Sprint("t", i), "a")); err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		if connections := api.connections.Load(); connections < 2 || connections > maxConnections || api.streamsOpened.Load() != tables {
			t.Errorf("%d tables opened %d streams on %d connections", tables, api.streamsOpened.Load(), connections)
		}
	})
}

func TestAppendsGoOnlyWhereTheSettingsSay(t *testing.T) {
	for _, c := range []struct{ endpoint, write, want string }{
		{"", "", googleWriteEndpoint},
		{googleEndpoint, "", googleWriteEndpoint},
		{"http://127.0.0.1:1", "", ""},
		{"https://127.0.0.1:1", "", ""},
		{"https://127.0.0.1:1", "https://127.0.0.1:2", "https://127.0.0.1:2"},
	} {
		if got := writeOrigin(config.BigQuery{Endpoint: c.endpoint, WriteEndpoint: c.write}); got != c.want {
			t.Fatalf("%+v gave %q", c, got)
		}
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	api := &writeAPI{answer: func(ctx context.Context, _ *storagepb.AppendRowsRequest) (*storagepb.AppendRowsResponse, error) {
		if tokens := metadata.ValueFromIncomingContext(ctx, "authorization"); len(tokens) > 0 {
			t.Error("an emulator was sent credentials")
		}
		return acknowledged, nil
	}}
	api.serve(t, listener)
	// A search for credentials would fail at this file, before it asked any server.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", t.TempDir()+"/missing.json")
	origin := "http://" + listener.Addr().String()
	for _, write := range []string{"", origin} {
		d, err := open(t.Context(), config.BigQuery{Project: "p", Dataset: "d", Endpoint: origin, WriteEndpoint: write}, zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		_, err = d.Append(t.Context(), notes("t", "a"))
		asksForSetting := err != nil && strings.Contains(err.Error(), "TAILRACE_BIGQUERY_WRITE_ENDPOINT")
		if write == "" && !asksForSetting || write != "" && err != nil {
			t.Errorf("with the write endpoint %q, got %v", write, err)
		}
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	}
}

type tokenFunc func() (*auth.Token, error)

func (f tokenFunc) Token(context.Context) (*auth.Token, error) { return f() }

func TestAppendsOverTLSCarryTheToken(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	api := &writeAPI{answer: func(ctx context.Context, _ *storagepb.AppendRowsRequest) (*storagepb.AppendRowsResponse, error) {
		if !slices.Equal(metadata.ValueFromIncomingContext(ctx, "authorization"), []string{"Bearer granted"}) {
			return nil, status.Error(codes.Unauthenticated, "no token")
		}
		return acknowledged, nil
	}}
	api.serve(t, listener, grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: certified.TLS.Certificates})))

	refused := true
	tokens := tokenFunc(func() (*auth.Token, error) {
		if refused {
			return nil, &auth.Error{Response: &http.Response{StatusCode: http.StatusBadRequest}}
		}
		return &auth.Token{Value: "granted"}, nil
	})
	d := appendingTo(t, writeEndpoint{origin: "https://" + listener.Addr().String(), tokens: tokens, connections: certified.Client().Transport.(*http.Transport)})
	if _, err := d.Append(t.Context(), notes("t", "a")); err == nil || errors.Is(err, destinations.ErrTransient) || !strings.Contains(err.Error(), "still active") {
		t.Errorf("a key that was refused gave %v", err)
	}
	refused = false
	if _, err := d.Append(t.Context(), notes("t", "a")); err != nil {
		t.Error(err)
	}
}
