package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"tailrace/config"
	"tailrace/dlq"
)

// Client calls the API of any instance.
type Client struct {
	base  *url.URL
	token config.Secret
	http  *http.Client
}

// NewClient returns a client of the server at address, or if that is empty at the configured one.
func NewClient(cfg config.Admin, address string) (*Client, error) {
	if cfg.Token.Reveal() == "" {
		return nil, errors.New("TAILRACE_ADMIN_TOKEN is not set: give it the token that `tailrace run` was started with")
	}
	return NewPublicClient(cfg, address)
}

// NewPublicClient is NewClient for the routes that need no token.
func NewPublicClient(cfg config.Admin, address string) (*Client, error) {
	switch {
	case address == "" && cfg.Addr == "":
		return nil, errors.New("TAILRACE_ADMIN_ADDR is off: give an instance's address with --url")
	case address == "":
		address = localURL(cfg.Addr)
	case !strings.Contains(address, "://"):
		address = "http://" + address
	}
	base, err := url.Parse(strings.TrimRight(address, "/"))
	isHTTP := err == nil && (base.Scheme == "http" || base.Scheme == "https")
	if !isHTTP || base.Host == "" {
		return nil, errors.New("--url must be like http://host:8080")
	}
	return &Client{base, cfg.Token, &http.Client{
		Timeout: requestTimeout + 15*time.Second,
		// A redirected POST would be repeated as a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// withoutTimeout returns a client for a route that takes as long as its work.
func (c *Client) withoutTimeout() *Client {
	patient := *c.http
	patient.Timeout = 0
	return &Client{base: c.base, token: c.token, http: &patient}
}

// List calls visit with each page of entries. A positive limit bounds the number of entries in all.
func (c *Client) List(ctx context.Context, filter dlq.Filter, limit int, visit func([]dlq.Entry) error) error {
	next := listing{Filter: filter, limit: limit}
	for {
		var answer page
		if err := c.call(ctx, "/v1/dlq?"+next.query(), nil, &answer); err != nil {
			return err
		}
		if err := visit(answer.Entries); err != nil {
			return err
		}
		reachedLimit := len(answer.Entries) == next.limit
		if answer.Next == nil || reachedLimit {
			return nil
		}
		next.after = *answer.Next
		next.limit = max(next.limit-len(answer.Entries), 0)
	}
}

// Show returns an entry with its payload.
func (c *Client) Show(ctx context.Context, id string) (detail Detail, err error) {
	err = c.call(ctx, "/v1/dlq/"+url.PathEscape(id), nil, &detail)
	return detail, err
}

// Replay returns once the replay is done, calling progress about once a second until then.
func (c *Client) Replay(ctx context.Context, request Request, progress func(Replay)) (Replay, error) {
	var answer Replay
	err := c.call(ctx, "/v1/dlq/replay", request, &answer)
	for err == nil && !answer.Done {
		progress(answer)
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
		id := answer.ID
		answer = Replay{}
		if err = c.call(ctx, "/v1/dlq/replays/"+url.PathEscape(id), nil, &answer); err != nil {
			err = fmt.Errorf("the replay goes on, and `tailrace dlq list` shows what is left of it, but it cannot be followed: %w", err)
		}
	}
	return answer, err
}

// Discard closes dead letters without applying them.
func (c *Client) Discard(ctx context.Context, request Request) (answer Discard, err error) {
	err = c.call(ctx, "/v1/dlq/discard", request, &answer)
	return answer, err
}

// call sends a POST of body, or a GET if body is nil, and decodes the response into answer.
func (c *Client) call(ctx context.Context, path string, body, answer any) error {
	response, err := c.send(ctx, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return c.decodeResponse(response, answer)
}

// send is call without the decoding. The caller closes the response's body.
func (c *Client) send(ctx context.Context, path string, body any) (*http.Response, error) {
	method := http.MethodGet
	encoded := &bytes.Buffer{}
	if body != nil {
		method = http.MethodPost
		if err := json.NewEncoder(encoded).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, encoded)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token.Reveal())
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Prefer", "wait=1")
	response, err := c.http.Do(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, errors.New("interrupted")
	case err != nil:
		return nil, fmt.Errorf("no answer from %s (%w): start `tailrace run`, or say where it is with TAILRACE_ADMIN_ADDR or --url", c.base.Redacted(), errors.Unwrap(err))
	}
	return response, nil
}

func (c *Client) decodeResponse(response *http.Response, answer any) error {
	notTailrace := fmt.Errorf("%s answered %d, but not as Tailrace does: check TAILRACE_ADMIN_ADDR or --url", c.base.Redacted(), response.StatusCode)
	decoder := json.NewDecoder(io.LimitReader(response.Body, 512<<20))
	if response.StatusCode/100 == 2 {
		if err := decoder.Decode(answer); err != nil {
			return notTailrace
		}
		return nil
	}
	var refusal failure
	if err := decoder.Decode(&refusal); err != nil || refusal.Error == "" {
		return notTailrace
	}
	if response.StatusCode == http.StatusBadRequest {
		return fmt.Errorf("%w%s", dlq.ErrBadRequest, strings.TrimPrefix(refusal.Error, dlq.ErrBadRequest.Error()))
	}
	return errors.New(refusal.Error)
}
