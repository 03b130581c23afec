package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"tailrace/cmd/internal/verify"
)

const verifyRoute = "POST /v1/duckdb/verify"

type verifyRequest struct {
	fileRequest
	Tables  []string `json:"tables"`
	Sample  int      `json:"sample"`
	Adopted bool     `json:"adopted"`
	Repair  bool     `json:"repair"`
}

// verifyLine is one line of the answer: progress, a table's result, or the end.
type verifyLine struct {
	Progress    string        `json:"progress,omitempty"`
	Result      *verify.Table `json:"result,omitempty"`
	Done        bool          `json:"done,omitempty"`
	Error       string        `json:"error,omitempty"`
	NoSuchTable bool          `json:"no_such_table,omitempty"`
}

// verify runs in the instance, so that a repair takes its turn with the instance's writes and uses its masks.
func (s *Server) verify(w http.ResponseWriter, r *http.Request) {
	var request verifyRequest
	_, err := s.readFileRequest(r, &request, &request.fileRequest)
	if err == nil && (request.Sample < 0 || request.Sample > verify.MaxSample) {
		err = badRequest("sample must be from 0 to %d", verify.MaxSample)
	}
	if err == nil && len(s.cfg.Kafka.Brokers) == 0 {
		err = errors.New("this instance reads no topics")
	}
	if err != nil {
		writeJSON(w, statusOf(err), failure{err.Error()})
		return
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	w.Header().Set("Content-Type", "application/x-ndjson")
	lines := lineWriter{w: w, onFailure: cancel}
	if !s.verifying.TryLock() {
		_ = lines.send(verifyLine{Progress: "waiting for another verification to finish\n"})
		s.verifying.Lock()
	}
	defer s.verifying.Unlock()

	options := verify.Options{Tables: request.Tables, Sample: request.Sample, Adopted: request.Adopted, Progress: lines}
	if request.Repair {
		options.Repairer = s.applier
	}
	err = verify.Run(ctx, s.cfg, s.dest, options, func(table *verify.Table) error {
		return lines.send(verifyLine{Result: table})
	})
	last := verifyLine{Done: true, NoSuchTable: errors.Is(err, verify.ErrNoTable)}
	if err != nil {
		last.Error = err.Error()
	}
	_ = lines.send(last) // fails only if the client has gone
}

// lineWriter sends each line at once. As an io.Writer, it takes progress.
type lineWriter struct {
	w         http.ResponseWriter
	onFailure func()
}

func (l lineWriter) Write(progress []byte) (int, error) {
	return len(progress), l.send(verifyLine{Progress: string(progress)})
}

func (l lineWriter) send(line verifyLine) error {
	control := http.NewResponseController(l.w)
	// The server's time limit is for a whole answer. Here it holds for each line, and not between them.
	err := errors.Join(
		control.SetWriteDeadline(time.Now().Add(requestTimeout)),
		json.NewEncoder(l.w).Encode(line),
		control.Flush(),
		control.SetWriteDeadline(time.Time{}),
	)
	if err != nil {
		l.onFailure()
	}
	return err
}
