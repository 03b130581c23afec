// Package bigquery is the BigQuery destination. docs/bigquery.md describes how it writes.
package bigquery

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"cloud.google.com/go/bigquery"
	"go.uber.org/zap"
	rest "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/destinations/internal/readonly"
)

type destination struct {
	dataset
	cfg    config.BigQuery
	client *bigquery.Client
	// jobs is the REST layer under client. Only through it can a single-request query have a time
	// limit and report the bytes billed.
	jobs        *rest.JobsService
	httpClient  *http.Client
	queriesURL  string
	connections *http.Transport
	pace        *pacer
	longCalls   semaphore
	appender    *appender
	// described has the latest description of each table, by name.
	described sync.Map
	// readOnly keeps Describe from finishing a rename.
	readOnly bool
}

// Open finds the credentials. It makes no request to BigQuery.
func Open(ctx context.Context, cfg config.BigQuery, log *zap.Logger) (destinations.Destination, error) {
	d, err := open(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	return d, nil
}

// OpenReadOnly opens a destination that changes nothing. Its Describe reports a half-done rename and
// does not finish it, and it refuses Evolve, Write, ForgetDeletes and Query.
func OpenReadOnly(ctx context.Context, cfg config.BigQuery, log *zap.Logger) (destinations.Destination, error) {
	d, err := open(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	d.readOnly = true
	return readonly.Destination{Reader: d}, nil
}

func open(ctx context.Context, cfg config.BigQuery, log *zap.Logger) (*destination, error) {
	connections := &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: new(net.Dialer).DialContext, ForceAttemptHTTP2: true}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		connections = standard.Clone()
	}
	connections.MaxIdleConnsPerHost = 100
	client := &http.Client{Transport: countingTransport{connections}}
	endpoint := writeEndpoint{origin: writeOrigin(cfg), connections: connections}
	if !strings.HasPrefix(cfg.Endpoint, "http:") {
		tokens, err := authorize(client, cfg.Credentials)
		if err != nil {
			return nil, err
		}
		endpoint.tokens = tokens
	}
	d, err := connect(ctx, cfg, client, log)
	if err != nil {
		return nil, fmt.Errorf("set up the BigQuery client: %w", err)
	}
	d.connections = connections
	d.appender = &appender{dataset: d.dataset, endpoint: endpoint}
	return d, nil
}

func connect(ctx context.Context, cfg config.BigQuery, httpClient *http.Client, log *zap.Logger) (*destination, error) {
	httpClient = withCappedRequests(httpClient)
	options := []option.ClientOption{
		option.WithHTTPClient(httpClient),
		option.WithEndpoint(cmp.Or(cfg.Endpoint, googleEndpoint) + "/bigquery/v2/"),
	}
	client, err := bigquery.NewClient(ctx, cfg.Project, options...)
	if err != nil {
		return nil, err
	}
	client.Location = cfg.Location
	service, err := rest.NewService(ctx, options...)
	if err != nil {
		return nil, err
	}
	return &destination{
		dataset: newDataset(cfg.Project, cfg.Dataset, cfg.Routing), cfg: cfg,
		client: client, jobs: service.Jobs, pace: newPacer(cfg.DailyBytes, log), longCalls: make(semaphore, maxLongCalls),
		httpClient: httpClient, queriesURL: service.BasePath + "projects/" + url.PathEscape(cfg.Project) + "/queries?alt=json&prettyPrint=false",
	}, nil
}

func (d *destination) String() string { return "BigQuery dataset " + d.project + "." + d.name }

func (d *destination) Close() error {
	d.appender.close()
	d.connections.CloseIdleConnections()
	return d.client.Close()
}

type requestCountKey struct{}

// countingTransport counts requests for the caller that asked, the client's own retries included.
type countingTransport struct{ next http.RoundTripper }

func (t countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if count, ok := request.Context().Value(requestCountKey{}).(*atomic.Int64); ok {
		count.Add(1)
	}
	return t.next.RoundTrip(request)
}
