// Package admin is the HTTP side of an instance: probes, metrics, the status page and the
// dead-letter API, with a client for that API.
package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"tailrace/applier"
	"tailrace/config"
	"tailrace/destinations"
)

const (
	// requestTimeout bounds the work behind one request, and exceeds replayWait.
	requestTimeout = 45 * time.Second
	maxBodyBytes   = 1 << 20
)

// Server serves one Applier.
type Server struct {
	cfg     config.Config
	applier *applier.Applier
	dest    destinations.Destination
	log     *zap.Logger
	version string
	addr    net.Addr
	http    *http.Server
	// ctx is cancelled by Close, and with it every request's context.
	ctx    context.Context
	cancel context.CancelFunc
	served chan struct{}
	// verifying lets verifications take turns, since each holds a copy of a table.
	verifying sync.Mutex
}

// Start listens on the configured address, and serves until Close. dest is the destination of a.
func Start(cfg config.Config, a *applier.Applier, dest destinations.Destination, version string, log *zap.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", cfg.Admin.Addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve on TAILRACE_ADMIN_ADDR: %w; choose another address, or off", err)
	}
	s := &Server{cfg: cfg, applier: a, dest: dest, log: log, version: version, addr: listener.Addr(), served: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return s.ctx }, ErrorLog: zap.NewStdLog(log),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 15 * time.Second, WriteTimeout: requestTimeout + 15*time.Second,
		IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	go func() {
		defer close(s.served)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the admin server has stopped", zap.Error(err))
		}
	}()
	log.Info("serving metrics, the status page and the API", zap.String("url", s.URL()), zap.Bool("token", cfg.Admin.Token.Reveal() != ""))
	return s, nil
}

// URL is where a client on this machine finds the server.
func (s *Server) URL() string { return localURL(s.addr.String()) }

func localURL(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	if ip := net.ParseIP(host); host == "" || ip != nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// Close cancels the requests under way, and waits briefly for their answers.
func (s *Server) Close() {
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	<-s.served
}
