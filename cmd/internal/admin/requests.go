package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tailrace/dlq"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	replayWait      = 20 * time.Second
)

// Request is the body of a replay or a discard.
type Request struct {
	dlq.Filter
	// ID is short for one more of IDs.
	ID     string `json:"id,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %w", dlq.ErrBadRequest, fmt.Errorf(format, args...))
}

// readRequest is strict, because a filter that was dropped for a typo, or for an unset shell
// variable, would choose every entry.
func readRequest(r *http.Request) (request Request, err error) {
	if r.URL.RawQuery != "" {
		return request, badRequest("put the filters in a JSON body, not in the URL")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return request, badRequest("read the body, which may have up to %d bytes: %w", maxBodyBytes, err)
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 {
		return request, nil
	}
	var members map[string]any
	if err := json.Unmarshal(body, &members); err != nil || members == nil {
		return request, badRequest(`the body is not one JSON object, such as {"table": "orders", "dry_run": true}`)
	}
	for name, value := range members {
		if value == nil || value == "" {
			return request, badRequest("%.40q is empty: give it a value, or leave it out", name)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, badRequest("%.200s; the fields are id, ids, topic, table, reason, state, since and until (RFC 3339), and dry_run", err)
	}
	if request.ID != "" {
		request.IDs = append(request.IDs, request.ID)
		request.ID = ""
	}
	return request, nil
}

// listOrder is the order of a list of entries.
type listOrder string

const (
	byOffset    listOrder = "offset"
	newestFirst listOrder = "newest"
)

// listing asks for one page of entries.
type listing struct {
	dlq.Filter
	order listOrder
	after string
	limit int
}

func readListing(rawQuery string) (l listing, err error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return l, badRequest("the query is malformed: %w", err)
	}
	l.limit = defaultPageSize
	for name, values := range query {
		value := values[0]
		if len(values) > 1 && name != "id" {
			return l, badRequest("%.40q is given twice", name)
		}
		switch name {
		case "id":
			l.IDs = values
		case "topic":
			l.Topic = value
		case "table":
			l.Table = value
		case "reason":
			l.Reason = dlq.Reason(value)
		case "state":
			l.State = dlq.State(value)
		case "order":
			l.order = listOrder(value)
			if l.order != byOffset && l.order != newestFirst {
				err = badRequest("order must be %s or %s", byOffset, newestFirst)
			}
		case "after":
			l.after = value
		case "since":
			l.Since, err = readTime(name, value)
		case "until":
			l.Until, err = readTime(name, value)
		case "limit":
			l.limit, _ = strconv.Atoi(value)
			if l.limit < 1 {
				err = badRequest("limit must be a whole number of at least 1")
			}
			l.limit = min(l.limit, maxPageSize)
		default:
			err = badRequest("%.40q is not a parameter; they are id, topic, table, reason, state, since, until, order, limit, "+
				"and after, which takes the previous page's next", name)
		}
		if err != nil {
			return l, err
		}
	}
	return l, nil
}

func readTime(name, value string) (time.Time, error) {
	// A plus that was not escaped arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(value, " ", "+"))
	if err != nil {
		return t, badRequest("%s must be a time such as 2030-01-31T12:00:00Z", name)
	}
	return t, nil
}

func (l listing) query() string {
	query := url.Values{"id": l.IDs, "limit": {strconv.Itoa(cmp.Or(l.limit, maxPageSize))}}
	for name, value := range map[string]string{"topic": l.Topic, "table": l.Table, "reason": string(l.Reason), "state": string(l.State), "after": l.after} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, value := range map[string]time.Time{"since": l.Since, "until": l.Until} {
		if !value.IsZero() {
			query.Set(name, value.Format(time.RFC3339Nano))
		}
	}
	return query.Encode()
}

// requestedWait is how long a request waits for its replay to finish. A client that wants to show
// progress shortens it with "Prefer: wait=N" of RFC 7240.
func requestedWait(r *http.Request) time.Duration {
	if value, found := strings.CutPrefix(r.Header.Get("Prefer"), "wait="); found {
		if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
			return min(time.Duration(seconds)*time.Second, replayWait)
		}
	}
	return replayWait
}
