package registry

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"tailrace/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t *testing.T, settings ...string) *Registry {
	t.Helper()
	var environ []string
	for _, setting := range settings {
		environ = append(environ, "TAILRACE_SCHEMA_REGISTRY_"+setting)
	}
	cfg, warnings, err := config.Load(environ)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	return New(cfg.Decoding.Registry)
}

func newFile(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "file")
	replace(t, path, contents)
	return path
}

func replace(t *testing.T, path, contents string) {
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
}

// pinged is "it answers", or the error after its class.
func pinged(t *testing.T, r *Registry) string {
	if err := r.Ping(t.Context()); err != nil {
		return describe(err)
	}
	return "it answers"
}

// cloud is an identity provider, and a registry that takes its latest token with Confluent Cloud's two headers.
type cloud struct {
	secret   atomic.Value
	latest   atomic.Int32
	isDown   atomic.Bool
	registry http.Handler
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		c.issue(w, r)
		return
	}
	hasToken := r.Header.Get("Authorization") == fmt.Sprint("Bearer private-", c.latest.Load())
	hasHeaders := r.Header.Get("target-sr-cluster") == "lsrc-1" && r.Header.Get("Confluent-Identity-Pool-Id") == "pool-1"
	if !hasToken || !hasHeaders {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	c.registry.ServeHTTP(w, r)
}

func (c *cloud) issue(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	client, secret, _ := r.BasicAuth()
	isGrant := r.FormValue("grant_type") == "client_credentials" && r.FormValue("scope") == "schemas"
	switch {
	case c.isDown.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case client != "tailrace" || secret != c.secret.Load() || !isGrant:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret)
	default:
		fmt.Fprintf(w, `{"access_token":"private-%d","token_type":"Bearer","expires_in":3600}`, c.latest.Add(1))
	}
}

func TestOAuth(t *testing.T) {
	c := &cloud{registry: &mock{bodies: map[string]string{"/schemas/types": "[]", "/schemas/ids/7": `{"schema":"\"int\""}`}}}
	c.secret.Store("private-first")
	server := httptest.NewServer(c)
	defer server.Close()
	const extensions = "OAUTH_EXTENSIONS=logicalCluster=lsrc-1,identityPoolId=pool-1"
	client := func(more ...string) *Registry {
		return load(t, append(more, "URL="+server.URL, "OAUTH_TOKEN_URL="+server.URL+"/token", "OAUTH_CLIENT_ID=tailrace", "OAUTH_SCOPE=schemas")...)
	}
	secretFile := newFile(t, "private-first")
	r := client("OAUTH_CLIENT_SECRET_FILE="+secretFile, extensions)
	expect(t, pinged(t, r), "it answers")
	expect(t, outcome(t, r, seven), "int32")
	if n := c.latest.Load(); n != 1 {
		t.Errorf("%d tokens were issued", n)
	}
	expect(t, pinged(t, load(t, "URL="+server.URL, "OAUTH_TOKEN=private-1", extensions)), "it answers")
	expect(t, pinged(t, client("OAUTH_CLIENT_SECRET=private-first")), "setup", "HTTP 401", "TAILRACE_SCHEMA_REGISTRY_OAUTH_EXTENSIONS")
	expect(t, pinged(t, client("OAUTH_CLIENT_SECRET=private-wrong")), "setup", "TAILRACE_SCHEMA_REGISTRY_OAUTH_CLIENT_ID")

	// Other logins have revoked the token by now, and the secret changes on the server first.
	c.secret.Store("private-second")
	expect(t, pinged(t, r), "away", "rotated")
	replace(t, secretFile, "private-second")
	expect(t, pinged(t, r), "it answers")

	c.isDown.Store(true)
	expect(t, pinged(t, client("OAUTH_CLIENT_SECRET=private-second")), "away", "OAUTH_TOKEN_URL answered HTTP 503")
}

// selfSigned returns a certificate for 127.0.0.1 and its key, in PEM.
func selfSigned() []byte {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate := &pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))}
	key := &pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}
	return append(pem.EncodeToMemory(certificate), pem.EncodeToMemory(key)...)
}

func TestPastedTokenIsAFaultOfTheSettings(t *testing.T) {
	server := httptest.NewServer(&mock{bodies: map[string]string{"/schemas/types": "[]"}})
	defer server.Close()
	for _, pasted := range []string{"Bearer private-1", "private-1\nprivate-2\n"} {
		r := load(t, "URL="+server.URL, "OAUTH_TOKEN_FILE="+newFile(t, pasted))
		expect(t, pinged(t, r), "setup", "TAILRACE_SCHEMA_REGISTRY_OAUTH_TOKEN", "the token alone")
	}
}

func TestCertificatesAreRotated(t *testing.T) {
	var active atomic.Pointer[tls.Config]
	accept := func(server, client []byte) {
		clients := x509.NewCertPool()
		clients.AppendCertsFromPEM(client)
		active.Store(&tls.Config{
			Certificates: []tls.Certificate{must(tls.X509KeyPair(server, server))}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients,
			MaxVersion: tls.VersionTLS12, // with 1.3, the alert races the client's request
		})
	}
	server := httptest.NewUnstartedServer(&mock{bodies: map[string]string{"/schemas/types": "[]"}})
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return active.Load(), nil }}
	server.StartTLS()
	defer server.Close()

	for _, authoritySetting := range []string{"TLS_CA_FILE=", "CA_FILE="} {
		ofServer, ofClient := selfSigned(), selfSigned()
		accept(ofServer, ofClient)
		authorityFile, clientFile := newFile(t, string(ofServer)), newFile(t, string(ofClient))
		expect(t, pinged(t, load(t, "URL="+server.URL, authoritySetting+authorityFile)), "setup", "TAILRACE_SCHEMA_REGISTRY_TLS_CERT_FILE")
		r := load(t, "URL="+server.URL, authoritySetting+authorityFile, "TLS_CERT_FILE="+clientFile, "TLS_KEY_FILE="+clientFile)
		expect(t, pinged(t, r), "it answers")

		ofServer, ofClient = selfSigned(), selfSigned()
		accept(ofServer, ofClient)
		expect(t, pinged(t, r), "away", "TLS_CA_FILE", "rotated")
		replace(t, authorityFile, string(ofServer))
		expect(t, pinged(t, r), "away", "TLS_CERT_FILE", "rotated")
		replace(t, clientFile, string(ofClient))
		expect(t, pinged(t, r), "it answers")
	}
}
