package kafkaconn

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/youmark/pkcs8"

	"tailrace/config"
)

const secret = "a-secret-for-the-test"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issue makes a CA if it has no issuer, and otherwise a certificate for 127.0.0.1.
func issue(issuer *identity, life time.Duration) identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(life),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"kafka.test"}, IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	return identity{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)))), key}
}

func (i identity) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw}))
}

func (i identity) keyPEM(passphrase string) string {
	block := &pem.Block{Type: "PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(i.key, []byte(passphrase), nil))}
	if passphrase != "" {
		block.Type = "ENCRYPTED PRIVATE KEY"
	}
	return string(pem.EncodeToMemory(block))
}

// serving requires client certificates if it is given their CA.
func (i identity) serving(clientCA *identity) kfake.Opt {
	server := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{i.certificate.Raw}, PrivateKey: i.key}}}
	if clientCA != nil {
		server.ClientAuth, server.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		server.ClientCAs.AddCert(clientCA.certificate)
	}
	return kfake.TLS(server)
}

func newBroker(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	cluster := must(kfake.NewCluster(append(options, kfake.NumBrokers(1))...))
	t.Cleanup(cluster.Close)
	return cluster
}

// logins stands in for a mechanism that kfake lacks, and keeps what clients sent.
type logins struct {
	mu   sync.Mutex
	sent []string
}

func acceptLogins(cluster *kfake.Cluster, mechanism, reply string, valid func(sent string) bool) *logins {
	l := &logins{}
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		sent := string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.sent = append(l.sent, sent)
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if response.SASLAuthBytes = []byte(reply); !valid(sent) {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	return l
}

func (l *logins) last() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sent[len(l.sent)-1]
}

func settings(t *testing.T, address string, pairs ...string) config.Kafka {
	t.Helper()
	environ := []string{"TAILRACE_KAFKA_BROKERS=" + address}
	for _, pair := range pairs {
		environ = append(environ, "TAILRACE_KAFKA_"+pair)
	}
	cfg, warnings, err := config.Load(environ)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	return cfg.Kafka
}

// expect wants a login to succeed if remedy is empty, and else to fail for good with that remedy.
func expect(t *testing.T, cfg config.Kafka, remedy string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	permanent, err := Explain(Reach(ctx, cfg))
	switch {
	case remedy == "" && err != nil:
		t.Error(err)
	case remedy != "" && (!permanent || !strings.Contains(err.Error(), remedy) || strings.Contains(err.Error(), secret)):
		t.Errorf("want a permanent error with %q, got %v (permanent: %t)", remedy, err, permanent)
	}
}

// connect makes a new connection with options that may have made others.
func connect(t *testing.T, options []kgo.Opt) error {
	client := must(kgo.NewClient(options...))
	defer client.Close()
	return client.Ping(t.Context())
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
