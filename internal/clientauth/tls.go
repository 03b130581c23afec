package clientauth

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"
)

// handshakeTimeout ends a handshake that goes on after its request has timed out.
const handshakeTimeout = 10 * time.Second

// Transport makes a new connection for each request, with the TLS configuration that it returns then.
// So it follows rotated certificates, also through a proxy. It suits requests that are rare.
type Transport func() *tls.Config

// RoundTrip implements http.RoundTripper.
func (current Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	once := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: current(), DisableKeepAlives: true, TLSHandshakeTimeout: handshakeTimeout}
	return once.RoundTrip(request)
}

// RefusedByTLSAlert reports whether the server refused the handshake. It leaves out the alerts of a connection that merely broke.
func RefusedByTLSAlert(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	if !ok || alert.Op != "remote error" {
		return false
	}
	text := alert.Err.Error()
	return strings.Contains(text, "certificate") || strings.Contains(text, "handshake failure") || strings.Contains(text, "protocol version")
}
