package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tailrace/applier"
	"tailrace/dlq"
	"tailrace/internal/heldfile"
)

//go:embed openapi.yaml
var openAPI []byte

// access says who may call a route.
type access int

const (
	needsToken access = iota
	// public routes must show no row values.
	public
)

// untimedRoutes take as long as their work, such as a merge.
var untimedRoutes = []string{tableRoute, verifyRoute}

type route struct {
	// pattern is as http.ServeMux takes it, with its method.
	pattern string
	access  access
	handle  http.HandlerFunc
}

func (s *Server) routes() []route {
	return append([]route{
		{"GET /healthz", public, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }},
		{"GET /readyz", public, s.ready},
		{"GET /metrics", public, promhttp.HandlerFor(s.applier.Monitor().Registry(s.version), promhttp.HandlerOpts{}).ServeHTTP},
		{"GET /v1/status", public, jsonHandler(func(*http.Request) (any, error) { return s.applier.Monitor().Status(), nil })},
		{"GET /v1/openapi.yaml", public, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(openAPI)
		}},
		{"GET /v1/tables/{name}/rows", needsToken, jsonHandler(s.latestRows)},
		{tableRoute, needsToken, jsonHandler(s.controlTable)},
		{"GET /v1/dlq", needsToken, s.withStore(s.list)},
		{"GET /v1/dlq/{id}", needsToken, s.withStore(s.show)},
		{"POST /v1/dlq/replay", needsToken, s.withStore(s.replay)},
		{"GET /v1/dlq/replays/{id}", needsToken, s.withStore(s.progress)},
		{"POST /v1/dlq/discard", needsToken, s.withStore(s.discard)},
		{"GET /v1/duckdb", needsToken, jsonHandler(s.identifyFile)},
		{"POST /v1/duckdb/sql", needsToken, jsonHandler(s.querySQL)},
		{"POST /v1/duckdb/describe", needsToken, jsonHandler(s.describeTable)},
		{verifyRoute, needsToken, s.verify},
		{"GET /debug/pprof/{profile}", needsToken, profile},
	}, s.pageRoutes()...)
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			if route.access == needsToken && !s.authorize(w, r) {
				return
			}
			if slices.Contains(untimedRoutes, route.pattern) {
				_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // fails only if the client has gone
			} else {
				ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
				defer cancel()
				r = r.WithContext(ctx)
			}
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			route.handle(w, r)
		})
	}
	return mux
}

// authorize reports whether the request has the token. If not, it has sent the refusal.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) bool {
	token := s.cfg.Admin.Token.Reveal()
	if token == "" {
		writeJSON(w, http.StatusForbidden, failure{"this route is closed: start Tailrace with TAILRACE_ADMIN_TOKEN to open it"})
		return false
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing hashes keeps the token's length from showing in the time taken.
	want := sha256.Sum256([]byte(token))
	got := sha256.Sum256([]byte(strings.TrimSpace(given)))
	tokenMatches := subtle.ConstantTimeCompare(want[:], got[:]) == 1
	if !tokenMatches || !strings.EqualFold(scheme, "Bearer") {
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeJSON(w, http.StatusUnauthorized, failure{"the token is missing or wrong: send the server's TAILRACE_ADMIN_TOKEN as Authorization: Bearer"})
		return false
	}
	return true
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if status := s.applier.Monitor().Status(); !status.Ready {
		http.Error(w, "not ready: "+status.NotReady, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// profile serves pprof's profiles, but not its index or the process's command line.
func profile(w http.ResponseWriter, r *http.Request) {
	switch name := r.PathValue("profile"); name {
	case "profile":
		pprof.Profile(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Handler(name).ServeHTTP(w, r)
	}
}

type failure struct {
	Error string `json:"error"`
}

// jsonHandler writes what answer returns as JSON.
func jsonHandler(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		replay, _ := body.(Replay)
		switch {
		case err != nil:
			writeJSON(w, statusOf(err), failure{err.Error()})
		case replay.URL != "":
			w.Header().Set("Location", replay.URL)
			writeJSON(w, http.StatusAccepted, body)
		default:
			writeJSON(w, http.StatusOK, body)
		}
	}
}

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, dlq.ErrBadRequest):
		return http.StatusBadRequest
	case errors.Is(err, heldfile.ErrRefused):
		return http.StatusUnprocessableEntity
	case errors.Is(err, errOtherFile), errors.Is(err, applier.ErrRefused):
		return http.StatusConflict
	case errors.Is(err, dlq.ErrNotFound), errors.Is(err, applier.ErrNoTable), errors.Is(err, applier.ErrNoAction):
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable // Kafka or the warehouse failed
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
