package admin

import (
	"context"
	"errors"
	"net/http"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"tailrace/dlq"
)

// page is one page of entries. Next is nil on the last.
type page struct {
	Entries []dlq.Entry `json:"entries"`
	Next    *string     `json:"next"`
	// Total counts the entries of all pages.
	Total int `json:"total"`
}

// Detail is an entry with its event. Bytes that are not UTF-8 come in the field for base64.
type Detail struct {
	dlq.Entry
	Key         *string  `json:"key"`
	KeyBase64   []byte   `json:"key_base64,omitempty"`
	Value       *string  `json:"value"`
	ValueBase64 []byte   `json:"value_base64,omitempty"`
	Headers     []Header `json:"headers"`
	// Withheld says why there is no payload.
	Withheld string `json:"withheld,omitempty"`
}

// Header is one of an event's Kafka headers.
type Header struct {
	Name        string  `json:"name"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// Replay is the answer to a request to replay.
type Replay struct {
	dlq.Job
	DryRun bool `json:"dry_run,omitempty"`
	// URL is where to poll. It is empty once the job is done.
	URL string `json:"url,omitempty"`
}

// Discard is the answer to a request to discard.
type Discard struct {
	Matched   int  `json:"matched"`
	Discarded int  `json:"discarded"`
	DryRun    bool `json:"dry_run,omitempty"`
}

func (s *Server) withStore(answer func(*http.Request, *dlq.Store) (any, error)) http.HandlerFunc {
	return jsonHandler(func(r *http.Request) (any, error) {
		store := s.applier.DeadLetters()
		if store == nil {
			return nil, errors.New("the instance is starting or stopping: try again once /readyz answers 200")
		}
		return answer(r, store)
	})
}

func (s *Server) list(r *http.Request, store *dlq.Store) (any, error) {
	l, err := readListing(r.URL.RawQuery)
	if err != nil {
		return nil, err
	}
	list := store.List
	if l.order == newestFirst {
		list = store.ListNewest
	}
	entries, next, err := list(r.Context(), l.Filter, l.after, l.limit)
	if err != nil {
		return nil, err
	}
	total, err := store.Count(l.Filter)
	answer := page{Entries: entries, Total: total}
	if next != "" {
		answer.Next = &next
	}
	return answer, err
}

func (s *Server) show(r *http.Request, store *dlq.Store) (any, error) {
	entry, original, err := store.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	detail := Detail{Entry: entry, Headers: []Header{}}
	options := s.cfg.TableFor(entry.Topic)
	hidesColumns := len(options.Mask)+len(options.Include)+len(options.Exclude) > 0
	switch {
	case original == nil:
		detail.Withheld = dlq.ErrGone.Error()
	case hidesColumns:
		// The event may be undecodable, and then its hidden columns cannot be taken out.
		detail.Withheld = "the table has masked or excluded columns: read the event in the dead-letter topic itself"
	default:
		detail.Key, detail.KeyBase64 = textOrBytes(original.Key)
		detail.Value, detail.ValueBase64 = textOrBytes(original.Value)
		for _, h := range original.Headers {
			header := Header{Name: h.Key}
			header.Value, header.ValueBase64 = textOrBytes(h.Value)
			detail.Headers = append(detail.Headers, header)
		}
	}
	return detail, nil
}

func textOrBytes(b []byte) (*string, []byte) {
	if b == nil || !utf8.Valid(b) {
		return nil, b
	}
	return new(string(b)), nil
}

func (s *Server) replay(r *http.Request, store *dlq.Store) (any, error) {
	deadline := time.Now().Add(requestedWait(r))
	request, err := readRequest(r)
	if err != nil {
		return nil, err
	}
	// A client that hangs up must not leave only some of its dead letters marked for replay.
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	job, err := store.Replay(ctx, request.Filter, request.DryRun)
	s.audit("replay requested", r, request, job.Matched, err, zap.String("job", job.ID))
	for err == nil && !job.Done && time.Now().Before(deadline) && r.Context().Err() == nil {
		time.Sleep(100 * time.Millisecond)
		if progress, err := store.Job(r.Context(), job.ID); err == nil { // if not, polling will say why
			job = progress
		}
	}
	return replayOf(job, request.DryRun), err
}

func replayOf(job dlq.Job, dryRun bool) Replay {
	answer := Replay{Job: job, DryRun: dryRun}
	if !job.Done {
		answer.URL = "/v1/dlq/replays/" + job.ID
	}
	return answer
}

func (s *Server) progress(r *http.Request, store *dlq.Store) (any, error) {
	job, err := store.Job(r.Context(), r.PathValue("id"))
	return replayOf(job, false), err
}

func (s *Server) discard(r *http.Request, store *dlq.Store) (any, error) {
	request, err := readRequest(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.ctx, requestTimeout)
	defer cancel()
	matched, err := store.Discard(ctx, request.Filter, request.DryRun)
	s.audit("discard requested", r, request, matched, err)
	if request.DryRun {
		return Discard{Matched: matched, DryRun: true}, err
	}
	return Discard{Matched: matched, Discarded: matched}, err
}

func (s *Server) audit(message string, r *http.Request, request Request, matched int, err error, more ...zap.Field) {
	s.log.Info(message, append(more, zap.String("from", r.RemoteAddr), zap.Reflect("request", request), zap.Int("matched", matched), zap.Error(err))...)
}
