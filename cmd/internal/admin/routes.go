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
	"strings"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tailrace/applier"
	"tailrace/dlq"
)

//go:embed openapi.yaml
var openAPI []byte

type route struct {
	// pattern is as http.ServeMux takes it, with its method.
	pattern string
	// guarded routes need the token. The others must show no row values.
	guarded bool
	handle  http.HandlerFunc
}

func (s *Server) routes() []route {
	return append([]route{
		{"GET /healthz", false, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }},
		{"GET /readyz", false, s.ready},
		{"GET /metrics", false, promhttp.HandlerFor(s.applier.Monitor().Registry(s.version), promhttp.HandlerOpts{}).ServeHTTP},
		{"GET /v1/status", false, answering(func(*http.Request) (any, error) { return s.applier.Monitor().Status(), nil })},
		{"GET /v1/openapi.yaml", false, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(openAPI)
		}},
		{"GET /v1/tables/{name}/rows", true, answering(s.latestRows)},
		{"GET /v1/dlq", true, s.withStore(s.list)},
		{"GET /v1/dlq/{id}", true, s.withStore(s.show)},
		{"POST /v1/dlq/replay", true, s.withStore(s.replay)},
		{"GET /v1/dlq/replays/{id}", true, s.withStore(s.progress)},
		{"POST /v1/dlq/discard", true, s.withStore(s.discard)},
		{"GET /debug/pprof/{profile}", true, profile},
	}, s.pageRoutes()...)
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			if route.guarded && !s.admit(w, r) {
				return
			}
			ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
			defer cancel()
			r = r.WithContext(ctx)
			r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
			route.handle(w, r)
		})
	}
	return mux
}

// admit answers the request itself unless it has the token.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	token := s.cfg.Admin.Token.Reveal()
	if token == "" {
		writeJSON(w, http.StatusForbidden, failure{"this route is closed: start Tailrace with TAILRACE_ADMIN_TOKEN to open it"})
		return false
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashes have one length, so the time shows nothing of the token's either.
	want, got := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(strings.TrimSpace(given)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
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

// profile leaves out pprof's index and its command line, which is none of a profiler's business.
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

// answering writes what answer returns as JSON.
func answering(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := answer(r)
		switch replay, _ := body.(Replay); {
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
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, dlq.ErrBadRequest):
		return http.StatusBadRequest
	case errors.Is(err, dlq.ErrNotFound), errors.Is(err, applier.ErrNoTable):
		return http.StatusNotFound
	}
	return http.StatusServiceUnavailable // Kafka or the warehouse failed
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
