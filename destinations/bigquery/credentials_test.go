package bigquery

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/retry"
)

func TestKeyIsExchangedForAToken(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	for status, want := range map[int]string{200: "success", 400: "permanent", 503: "transient"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/token":
				w.WriteHeader(status)
				fmt.Fprint(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": 3600}`)
			case r.Header.Get("Authorization") != "Bearer granted":
				w.WriteHeader(http.StatusUnauthorized)
			default:
				fmt.Fprint(w, `{"jobComplete": true}`)
			}
		}))
		defer server.Close()
		key, _ := json.Marshal(map[string]string{
			"type": "service_account", "client_email": "a@example.com", "token_uri": server.URL + "/token",
			"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
		})
		client := &http.Client{Transport: &http.Transport{}}
		if _, err := authorize(client, config.NewSecret(string(key))); err != nil {
			t.Fatal(err)
		}
		d, err := connect(t.Context(), config.BigQuery{Project: "p", Endpoint: server.URL, DailyBytes: 1 << 40, StatementTimeout: time.Minute}, client, zap.NewNop())
		if err != nil {
			t.Fatal(err)
		}
		got := "success"
		if _, err = d.run(t.Context(), statement{}); errors.Is(err, destinations.ErrTransient) {
			got = "transient"
		} else if err != nil {
			got = "permanent"
		}
		if got != want {
			t.Errorf("HTTP %d for the token is %s, want %s: %v", status, got, want, err)
		}
	}
}

func TestBadKeyIsNotQuoted(t *testing.T) {
	for _, key := range []string{"private", `{"type": "private"}`} {
		_, err := Open(t.Context(), config.BigQuery{Project: "p", Endpoint: "https://127.0.0.1:1", Credentials: config.NewSecret(key)}, zap.NewNop())
		if err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("key %s gave %v", key, err)
		}
	}
}

func TestKeyFileIsRotatedAtGoogleFirst(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	var activeKey atomic.Value
	var lifeSeconds, exchanges atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			fmt.Fprint(w, `{"jobComplete": true}`)
			return
		}
		exchanges.Add(1)
		assertion, _, err := jwt.NewParser().ParseUnverified(r.FormValue("assertion"), jwt.MapClaims{})
		if err != nil || assertion.Header["kid"] != activeKey.Load() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"access_token": "granted", "token_type": "Bearer", "expires_in": %d}`, lifeSeconds.Load())
	}))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "key.json")
	write := func(contents []byte) {
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	keyFile := func(id string) []byte {
		key, _ := json.Marshal(map[string]string{
			"type": "service_account", "client_email": "a@example.com", "token_uri": server.URL + "/token", "private_key_id": id,
			"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(private)})),
		})
		return key
	}
	write(keyFile("first"))
	cfg, _, err := config.Load([]string{"TAILRACE_BIGQUERY_CREDENTIALS_FILE=" + path})
	if err != nil || cfg.BigQuery.Credentials.Reveal() == "" {
		t.Fatal("the key was not loaded:", err)
	}
	client := &http.Client{Transport: &http.Transport{}}
	if _, err := authorize(client, cfg.BigQuery.Credentials); err != nil {
		t.Fatal(err)
	}
	d, err := connect(t.Context(), config.BigQuery{Project: "p", Endpoint: server.URL, DailyBytes: 1 << 40, StatementTimeout: time.Minute}, client, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	expect := func(step string, want error) {
		if _, err := d.run(t.Context(), statement{}); !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v", step, err, want)
		}
	}

	activeKey.Store("first")
	lifeSeconds.Store(1)
	expect("at first", nil)
	activeKey.Store("second")
	time.Sleep(1100 * time.Millisecond) // until the token has expired
	expect("with the old key", retry.ErrRotation)

	lifeSeconds.Store(3600)
	write(keyFile("second"))
	exchanges.Store(0)
	expect("with the new key", nil)
	expect("again", nil)
	write(keyFile("third")[:40])
	expect("with half a file", nil)
	if got := exchanges.Load(); got != 1 {
		t.Errorf("fetched %d tokens for one key", got)
	}
}
