// Package snowpipe appends rows through the REST API of Snowpipe Streaming, which needs no running warehouse.
package snowpipe

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"tailrace/config"
)

// sendAttempts is how often one Append sends its rows before it leaves the retrying to its caller.
const sendAttempts = 3

// Table names a table as Snowflake stores it: without quotes, and in upper case unless it was made with them.
type Table struct {
	Database, Schema, Name string
}

func (t Table) String() string { return t.Database + "." + t.Schema + "." + t.Name }

// pipePath is the path of the table's default pipe, which Snowflake makes when a channel is first opened.
func (t Table) pipePath() string {
	return "databases/" + pathName(t.Database, "") + "/schemas/" + pathName(t.Schema, "") + "/pipes/" + pathName(t.Name, "-STREAMING")
}

var plainName = regexp.MustCompile(`^[A-Z_][A-Z0-9_$]*$`)

func pathName(name, suffix string) string {
	if plainName.MatchString(name) {
		return name + suffix
	}
	return url.PathEscape(`"` + strings.ReplaceAll(name, `"`, `""`) + suffix + `"`)
}

// timing holds the client's waits, which tests shorten.
type timing struct {
	// request limits one exchange, and retries is how long a request is repeated.
	request, retries time.Duration
	// The pause between two polls for a commit doubles from firstPoll to longestPoll.
	firstPoll, longestPoll time.Duration
	// commit is how long the committed offset token may stand still before the rows count as lost.
	commit time.Duration
}

var defaultTiming = timing{
	request: time.Minute, retries: 20 * time.Second,
	firstPoll: 50 * time.Millisecond, longestPoll: time.Second,
	commit: time.Minute,
}

// Client is safe for concurrent use. Appends to one table take turns.
type Client struct {
	http   *http.Client
	login  *login
	timing timing
	// instance is in every offset token of this client, and in no other's.
	instance string

	mu       sync.Mutex
	channels map[Table]*channel
}

// New makes no request. key returns the parsed cfg.PrivateKey, and is nil with a programmatic access token.
func New(cfg config.Snowflake, key func() *rsa.PrivateKey) (*Client, error) {
	login, err := newLogin(cfg, key)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		transport = standard.Clone()
	}
	transport.MaxIdleConnsPerHost = 32
	transport.IdleConnTimeout = time.Minute
	// A redirect would take the token along.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{
		http:     &http.Client{Transport: transport, CheckRedirect: noRedirect},
		login:    login,
		timing:   defaultTiming,
		instance: rand.Text(),
		channels: map[Table]*channel{},
	}, nil
}

// Append adds the rows to the table in their order, and returns nil only when all are committed.
// Each row is one JSON object on one line. rows is read once, and may reuse its slice.
// Rows may arrive more than once, and some may have arrived when Append fails.
//
// The error wraps destinations.ErrRejected if a row is too large, and then nothing was sent.
// It wraps destinations.ErrTransient if another call may succeed.
func (c *Client) Append(ctx context.Context, table Table, rows iter.Seq[[]byte]) (requests int64, err error) {
	chunks, err := split(rows)
	if err != nil {
		return 0, fmt.Errorf("stream to %s: %w", table, err)
	}
	if len(chunks) == 0 {
		return 0, nil
	}
	ch := c.channel(table)
	if err := ch.turn.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer ch.turn.Release(1)

	api := &caller{Client: c}
	for range sendAttempts {
		err = ch.deliver(ctx, api, chunks)
		if !errors.Is(err, errInDoubt) {
			break
		}
	}
	if err != nil {
		return api.requests, fmt.Errorf("stream to %s: %w", table, err)
	}
	return api.requests, nil
}

func (c *Client) channel(table Table) *channel {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.channels[table] == nil {
		c.channels[table] = &channel{pipe: table.pipePath(), turn: semaphore.NewWeighted(1)}
	}
	return c.channels[table]
}

// Close releases the connections. It drops no channel, since another instance may have taken it over.
func (c *Client) Close() { c.http.CloseIdleConnections() }
