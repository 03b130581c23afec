package snowflake

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/youmark/pkcs8"
	"go.uber.org/zap"

	"tailrace/config"
	"tailrace/destinations"
)

const (
	secret         = "a-secret-for-the-test"
	probingSwitch  = "SNOWFLAKE_DISABLE_PLATFORM_DETECTION"
	refusedLogin   = `{"success": false, "code": "390144", "message": "JWT token is invalid."}`
	acceptedLogin  = `{"success": true, "data": {"token": "session"}}`
	missingTable   = `{"success": false, "code": "002003", "message": "Object does not exist."}`
	oauthTokenPath = "/oauth/token"
)

type loginRequest struct {
	Account       string         `json:"ACCOUNT_NAME"`
	User          string         `json:"LOGIN_NAME"`
	Authenticator string         `json:"AUTHENTICATOR"`
	Token         string         `json:"TOKEN"`
	Parameters    map[string]any `json:"SESSION_PARAMETERS"`
	Environment   map[string]any `json:"CLIENT_ENVIRONMENT"`
	query         url.Values
}

// describeAgainstMock logs in to a server that is both Snowflake and an identity provider.
func describeAgainstMock(t *testing.T, loginReply string, settings ...string) (login loginRequest, err error) {
	t.Helper()
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		reply := `{"success": true}`
		switch r.URL.Path {
		case "/session/v1/login-request":
			login.query, reply = r.URL.Query(), loginReply
			if err := json.NewDecoder(r.Body).Decode(&struct{ Data *loginRequest }{&login}); err != nil {
				t.Error(err)
			}
		case oauthTokenPath:
			reply = `{"access_token": "fetched", "token_type": "Bearer"}`
			if id, password, _ := r.BasicAuth(); id != "client" || password != secret || r.FormValue("scope") != "loading" {
				w.WriteHeader(http.StatusUnauthorized)
				reply = `{"error": "invalid_client", "error_description": "` + secret + `"}`
			}
		case "/queries/v1/query-request":
			reply = missingTable
		case "/session":
		default:
			t.Errorf("the driver called %s", r.URL.Path)
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	environ := []string{"TAILRACE_DESTINATION=snowflake"}
	for _, setting := range append([]string{
		"ENDPOINT=" + server.URL, "OAUTH_TOKEN_URL=" + server.URL + oauthTokenPath,
		"ACCOUNT=xy123.eu-west-1", "USER=loader", "ROLE=mirroring", "WAREHOUSE=small", "DATABASE=raw",
	}, settings...) {
		environ = append(environ, "TAILRACE_SNOWFLAKE_"+setting)
	}
	cfg, _, err := config.Load(environ)
	if err != nil {
		t.Fatal(err)
	}
	dest, err := Open(t.Context(), cfg.Snowflake, zap.NewNop())
	if err == nil {
		_, err = dest.Describe(t.Context(), "orders")
		err = errors.Join(err, dest.Close())
	}
	mu.Lock()
	defer mu.Unlock()
	return login, err
}

func newKey(t *testing.T) (key *rsa.PrivateKey, inPEM func(passphrase string) string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return key, func(passphrase string) string {
		der, err := pkcs8.MarshalPrivateKey(key, []byte(passphrase), nil)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
}

func TestKeyPairLogin(t *testing.T) {
	key, inPEM := newKey(t)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		t.Fatal(err)
	}
	fingerprint := sha256.Sum256(public)
	for name, settings := range map[string][]string{
		"plain":             {"PRIVATE_KEY=" + inPEM("")},
		"encrypted":         {"PRIVATE_KEY=" + inPEM(secret), "PRIVATE_KEY_PASSPHRASE=" + secret},
		"on one line":       {"PRIVATE_KEY=" + strings.ReplaceAll(inPEM(""), "\n", `\n`)},
		"PKCS 1, in base64": {"PRIVATE_KEY=" + base64.StdEncoding.EncodeToString(x509.MarshalPKCS1PrivateKey(key))},
	} {
		login, err := describeAgainstMock(t, acceptedLogin, settings...)
		parts := strings.Split(login.Token, ".")
		if err != nil || login.Authenticator != "SNOWFLAKE_JWT" || login.Account != "xy123" || len(parts) != 3 {
			t.Fatalf("%s: %+v, %v", name, login, err)
		}
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
		signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
		signed := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
		issuer := "XY123.LOADER.SHA256:" + base64.StdEncoding.EncodeToString(fingerprint[:])
		if err := rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, signed[:], signature); err != nil || !strings.Contains(string(claims), issuer) {
			t.Errorf("%s: the claims are %s, and the signature gives %v", name, claims, err)
		}
	}
}

func TestTokenLogins(t *testing.T) {
	for want, settings := range map[string][]string{
		"PROGRAMMATIC_ACCESS_TOKEN " + secret: {"TOKEN=" + secret},
		"OAUTH " + secret:                     {"OAUTH_TOKEN=" + secret},
		" fetched":                            {"OAUTH_CLIENT_ID=client", "OAUTH_CLIENT_SECRET=" + secret, "OAUTH_SCOPE=loading"},
	} {
		login, err := describeAgainstMock(t, acceptedLogin, settings...)
		if got := login.Authenticator + " " + login.Token; err != nil || !strings.HasSuffix(got, want) || login.User != "loader" {
			t.Errorf("got %q for %q and %v, want %q", got, login.User, err, want)
		}
	}
}

func TestSessionIsBoundedAndQuiet(t *testing.T) {
	login, err := describeAgainstMock(t, acceptedLogin, "TOKEN="+secret, "LOCK_TIMEOUT=7s")
	if err != nil {
		t.Fatal(err)
	}
	got := []any{
		login.query.Get("roleName"), login.query.Get("warehouse"), login.query.Get("databaseName"), login.query.Get("schemaName"),
		login.Parameters["LOCK_TIMEOUT"], login.Parameters["STATEMENT_TIMEOUT_IN_SECONDS"], login.Parameters["CLIENT_TELEMETRY_ENABLED"],
		fmt.Sprint(login.Environment["PLATFORM"]), strings.Contains(fmt.Sprint(login.Environment["CORE_LOAD_ERROR"]), "disabled"),
	}
	if want := []any{"mirroring", "small", "raw", "PUBLIC", "7", "21600", "false", "[disabled]", true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Nothing logs in here, since the switch is off for a moment.
func TestProbingIsOffUnlessWorkloadIdentityIsChosen(t *testing.T) {
	for provider, want := range map[string]string{"": "true", "aws": ""} {
		t.Setenv(probingSwitch, "")
		if err := quietDriver(config.Snowflake{WorkloadIdentity: provider}); err != nil || os.Getenv(probingSwitch) != want {
			t.Errorf("with workload identity %q the switch is %q, want %q (%v)", provider, os.Getenv(probingSwitch), want, err)
		}
	}
}

func TestFailedLoginsNameTheSettingAndNoSecret(t *testing.T) {
	_, inPEM := newKey(t)
	for want, settings := range map[string][]string{
		"public half":         {"PRIVATE_KEY=" + inPEM("")},
		"not an RSA":          {"PRIVATE_KEY=" + secret},
		"PASSPHRASE":          {"PRIVATE_KEY=" + inPEM("another"), "PRIVATE_KEY_PASSPHRASE=" + secret},
		"401 invalid_client;": {"OAUTH_CLIENT_ID=stranger", "OAUTH_CLIENT_SECRET=" + secret},
	} {
		_, err := describeAgainstMock(t, refusedLogin, settings...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) || errors.Is(err, destinations.ErrTransient) {
			t.Errorf("got %v, want a permanent error with %q and no secret", err, want)
		}
	}
}

func TestSecretsAreRotatedAtSnowflakeFirst(t *testing.T) {
	firstKey, firstPEM := newKey(t)
	secondKey, secondPEM := newKey(t)
	publicKeys := map[string]*rsa.PublicKey{"first": &firstKey.PublicKey, "second": &secondKey.PublicKey}
	for setting, files := range map[string][2]string{
		"TOKEN": {"first", "second"}, "OAUTH_TOKEN": {"first", "second"}, "OAUTH_CLIENT_SECRET": {"first", "second"},
		"PRIVATE_KEY": {firstPEM(""), secondPEM("")},
	} {
		t.Run(setting, func(t *testing.T) {
			var active atomic.Value
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				reply := missingTable
				switch r.URL.Path {
				case oauthTokenPath:
					_, clientSecret, _ := r.BasicAuth()
					reply = fmt.Sprintf(`{"access_token": %q, "token_type": "Bearer"}`, clientSecret)
				case "/session/v1/login-request":
					var body struct{ Data loginRequest }
					_ = json.NewDecoder(r.Body).Decode(&body) // without a token, it is refused
					_, err := jwt.Parse(body.Data.Token, func(*jwt.Token) (any, error) { return publicKeys[active.Load().(string)], nil })
					reply = refusedLogin
					if err == nil || body.Data.Token == active.Load() {
						reply = acceptedLogin
					}
				}
				_, _ = io.WriteString(w, reply)
			}))
			defer server.Close()
			path := filepath.Join(t.TempDir(), "secret")
			write := func(contents string) {
				if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			write(files[0])
			environ := []string{"TAILRACE_DESTINATION=snowflake"}
			for _, pair := range []string{
				"ENDPOINT=" + server.URL, "OAUTH_TOKEN_URL=" + server.URL + oauthTokenPath, "OAUTH_CLIENT_ID=client",
				"ACCOUNT=xy123", "USER=loader", "WAREHOUSE=small", "DATABASE=raw", setting + "_FILE=" + path,
			} {
				environ = append(environ, "TAILRACE_SNOWFLAKE_"+pair)
			}
			cfg, _, err := config.Load(environ)
			if err != nil {
				t.Fatal(err)
			}
			d, err := open(cfg.Snowflake, zap.NewNop())
			if err != nil {
				t.Fatal(err)
			}
			defer d.Close()
			logIn := func() error { return d.inSession(t.Context(), d.fresh, "sql", "", func(*session) error { return nil }) }

			active.Store("first")
			if err := logIn(); err != nil {
				t.Fatal(err)
			}
			active.Store("second")
			if err := logIn(); !errors.Is(err, destinations.ErrTransient) {
				t.Errorf("the old secret gave %v", err)
			}
			write(files[1])
			if err := logIn(); err != nil {
				t.Errorf("the new secret gave %v", err)
			}
		})
	}
}
