package snowpipe

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"tailrace/config"
	"tailrace/destinations"
	fake "tailrace/internal/snowpipetest"
)

func TestKeyPairLogin(t *testing.T) {
	t.Parallel()
	f := newFixture(t, func(s *fake.Service) {
		s.PublicKey = &testKey().PublicKey
		s.Role = "Loader"
	})
	f.cfg.Token = config.Secret{}
	f.cfg.PrivateKey = config.NewSecret("parsed by the caller")
	f.cfg.Account += ".eu-central-1"
	wantError(t, f.append(f.client(), one), nil, "role is wrong", "_ROLE")
	f.cfg.Role = `"Loader"`
	must(t, f.append(f.client(), one))
}

func TestLoginsThatStreamingCannotUseAreRefused(t *testing.T) {
	t.Parallel()
	secret := config.NewSecret(accessToken)
	cases := map[string]config.Snowflake{
		"_WORKLOAD_IDENTITY: set TAILRACE_SNOWFLAKE_PRIVATE_KEY_FILE":   {WorkloadIdentity: "aws"},
		"_OAUTH_TOKEN: set TAILRACE_SNOWFLAKE_PRIVATE_KEY_FILE":         {OAuthToken: secret},
		"_OAUTH_CLIENT_SECRET: set TAILRACE_SNOWFLAKE_PRIVATE_KEY_FILE": {OAuthClientSecret: secret},
		"no way to log in": {},
		"use https":        {Token: secret, Endpoint: &url.URL{Scheme: "http", Host: "account.invalid"}},
	}
	for want, cfg := range cases {
		wantError(t, CheckLogin(cfg), nil, want)
		_, err := New(cfg, nil)
		wantError(t, err, nil, want)
	}
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	now := time.Unix(1_800_000_000, 0)
	expiringIn := func(life time.Duration) string {
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"exp": now.Add(life).Unix()}).SignedString([]byte("key"))
		must(t, err)
		return token
	}
	for token, want := range map[string]time.Duration{
		expiringIn(time.Hour):  30 * time.Minute,
		expiringIn(-time.Hour): assumedLife / 2,
		"opaque":               assumedLife / 2,
	} {
		if got := renewalTime(token, now).Sub(now); got != want {
			t.Errorf("renewed after %s, want %s", got, want)
		}
	}

	f := newFixture(t)
	client := f.client()
	must(t, f.append(client, one))
	client.login.current.Load().renewAt = time.Now()
	must(t, f.append(client, two))
	f.wantRequests(fake.Token, 2)
	f.wantRequests(fake.Append, 2)
}

func TestARevokedTokenIsReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	client := f.client()
	must(t, f.append(client, one))
	f.RevokeTokens()
	must(t, f.append(client, two))
	f.wantRows(one, two)
	f.wantRequests(fake.Hostname, 2)
}

func TestTheReferencesAnswersAreTakenToo(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"host\n", `"host"`, `{"hostname":"host"}`} {
		if got := textAnswer([]byte(body), "hostname"); got != "host" {
			t.Errorf("read %q from %q", got, body)
		}
	}
}

// inMemory hands every request to the handler, whatever its host, and opens no socket.
type inMemory struct {
	handler http.Handler
	origins []string
}

func (m *inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	m.origins = append(m.origins, r.URL.Scheme+"://"+r.URL.Host)
	answer := httptest.NewRecorder()
	m.handler.ServeHTTP(answer, r)
	return answer.Result(), nil
}

func TestWhereRequestsGo(t *testing.T) {
	t.Parallel()
	cases := []struct {
		endpoint *url.URL
		want     []string
	}{
		{nil, []string{"https://my-org-acct.snowflakecomputing.com", "https://my-ingest.invalid"}},
		{&url.URL{Scheme: "https", Host: "private.invalid:8443"}, []string{"https://private.invalid:8443", "https://my-ingest.invalid"}},
		{&url.URL{Scheme: "http", Host: "127.0.0.1:8000"}, []string{"http://127.0.0.1:8000"}},
		{&url.URL{Scheme: "https", Host: "[::1]:8000"}, []string{"https://[::1]:8000"}},
		{&url.URL{Scheme: "http", Host: "localhost:8000"}, []string{"http://localhost:8000"}},
	}
	for _, c := range cases {
		f := newFixture(t, func(s *fake.Service) { s.Hostname = "my_ingest.invalid" })
		f.cfg.Endpoint = c.endpoint
		client := f.client()
		network := &inMemory{handler: f.Service}
		client.http.Transport = network
		must(t, f.append(client, one))
		if got := slices.Compact(network.origins); !slices.Equal(got, c.want) {
			t.Errorf("with the endpoint %v requests went to %q, want %q", c.endpoint, got, c.want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.cfg.Endpoint = serve(t, http.RedirectHandler(f.cfg.Endpoint.String()+"/v2/streaming/hostname", http.StatusTemporaryRedirect))
	wantError(t, f.append(f.client(), one), nil, "HTTP 307", "redirect")
	f.wantRequests(fake.Hostname, 0)
}

func TestAnUntrustedCertificateIsPermanent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	server := httptest.NewTLSServer(f.Service)
	defer server.Close()
	f.cfg.Endpoint = &url.URL{Scheme: "https", Host: strings.TrimPrefix(server.URL, "https://")}
	wantError(t, f.append(f.client(), one), nil, "certificate", "trusts")
}

func TestATokenFileThatWorkedIsWaitedFor(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(path, []byte(accessToken), 0o600))
	cfg, _, err := config.Load([]string{"TAILRACE_SNOWFLAKE_TOKEN_FILE=" + path})
	must(t, err)
	f := newFixture(t)
	f.cfg.Token = cfg.Snowflake.Token
	client := f.client()
	must(t, f.append(client, one))

	f.RevokeTokens()
	must(t, os.WriteFile(path, []byte("not-active-yet"), 0o600))
	wantError(t, f.append(client, two), destinations.ErrTransient, "rotated")
	must(t, os.WriteFile(path, []byte(accessToken), 0o600))
	must(t, f.append(client, two))
	f.wantRows(one, two)
}
