package snowpipe

import (
	"context"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/semaphore"

	"tailrace/config"
	"tailrace/destinations"
	"tailrace/internal/retry"
)

const (
	// Snowflake refuses a key pair's JWT that lives for more than an hour.
	keyPairLife = 50 * time.Minute
	// assumedLife stands in for that of a token that does not state its own.
	assumedLife = 10 * time.Minute
)

var (
	hostPattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?$`)
	tokenPattern = regexp.MustCompile(`^[\w.~+/=:-]+$`)
)

// CheckLogin fails if streaming cannot log in with these settings. It makes no request.
func CheckLogin(cfg config.Snowflake) error {
	const remedy = "set TAILRACE_SNOWFLAKE_PRIVATE_KEY_FILE (a key pair) or TAILRACE_SNOWFLAKE_TOKEN (a programmatic access token)"
	unusable := ""
	switch {
	case cfg.WorkloadIdentity != "":
		unusable = "WORKLOAD_IDENTITY"
	case cfg.OAuthToken.Reveal() != "":
		unusable = "OAUTH_TOKEN"
	case cfg.OAuthClientSecret.Reveal() != "":
		unusable = "OAUTH_CLIENT_SECRET"
	case cfg.PrivateKey.Reveal() == "" && cfg.Token.Reveal() == "":
		return errors.New("stream mode has no way to log in to Snowflake: " + remedy)
	}
	if unusable != "" {
		return fmt.Errorf("stream mode cannot log in with TAILRACE_SNOWFLAKE_%s: %s instead, or use another write mode", unusable, remedy)
	}
	if cfg.Endpoint != nil && cfg.Endpoint.Scheme != "https" && !isLoopback(cfg.Endpoint) {
		return errors.New("TAILRACE_SNOWFLAKE_ENDPOINT would have a token sent unencrypted: use https")
	}
	return nil
}

func isLoopback(address *url.URL) bool {
	host := address.Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// login trades the user's credential for sessions.
type login struct {
	cfg config.Snowflake
	key func() *rsa.PrivateKey
	// turn lets one table log in for all.
	turn    *semaphore.Weighted
	current atomic.Pointer[session]
}

// session is a token for the ingest host.
type session struct {
	access
	renewAt time.Time
}

func newLogin(cfg config.Snowflake, key func() *rsa.PrivateKey) (*login, error) {
	if err := CheckLogin(cfg); err != nil {
		return nil, err
	}
	if key == nil && cfg.Token.Reveal() == "" {
		return nil, errors.New("the private key was not parsed, which is a bug in Tailrace")
	}
	return &login{cfg: cfg, key: key, turn: semaphore.NewWeighted(1)}, nil
}

// secret is the key or the token that logs in.
func (l *login) secret() config.Secret {
	if l.key != nil {
		return l.cfg.PrivateKey
	}
	return l.cfg.Token
}

// forget does nothing if another table has replaced the session already.
func (l *login) forget(refused *session) { l.current.CompareAndSwap(refused, nil) }

func (c *caller) session(ctx context.Context) (*session, error) {
	if err := c.login.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.login.turn.Release(1)
	if current := c.login.current.Load(); current != nil && time.Now().Before(current.renewAt) {
		return current, nil
	}
	secret := c.login.secret()
	fresh, err := c.logIn(ctx)
	isRefusal := statusOf(err) != 0 && !errors.Is(err, retry.ErrTransient)
	if isRefusal && secret.MayBeRotating() {
		return nil, fmt.Errorf("%w: %w", retry.ErrRotation, err)
	}
	if err != nil {
		return nil, err
	}
	secret.NoteAccepted()
	c.login.current.Store(fresh)
	return fresh, nil
}

func (c *caller) logIn(ctx context.Context) (*session, error) {
	account, err := c.login.accountAccess(time.Now())
	if err != nil {
		return nil, err
	}
	body, err := c.send(ctx, account, request{step: stepHostname, method: http.MethodGet, path: "/v2/streaming/hostname"})
	if err != nil {
		return nil, err
	}
	// Snowflake's certificates have no names with an underscore.
	host := strings.ReplaceAll(textAnswer(body, "hostname"), "_", "-")
	if !hostPattern.MatchString(host) {
		return nil, fmt.Errorf("%w: %s: the answer is no host name; check TAILRACE_SNOWFLAKE_ACCOUNT and any proxy", destinations.ErrTransient, stepHostname)
	}

	body, err = c.send(ctx, account, request{
		step: stepToken, method: http.MethodPost, path: "/oauth/token",
		contentType: "application/x-www-form-urlencoded", body: []byte(c.login.grant(host).Encode()),
	})
	if err != nil {
		return nil, err
	}
	token := textAnswer(body, "token")
	if !tokenPattern.MatchString(token) {
		return nil, fmt.Errorf("%w: %s: the answer is no token; check any proxy", destinations.ErrTransient, stepToken)
	}
	ingest := access{origin: ingestOrigin(c.login.cfg, host), token: token, tokenType: "OAUTH"}
	return &session{access: ingest, renewAt: renewalTime(token, time.Now())}, nil
}

// textAnswer takes the plain text that Snowflake sends, and also the JSON that its reference shows.
func textAnswer(body []byte, field string) string {
	var object map[string]any
	if json.Unmarshal(body, &object) == nil {
		text, _ := object[field].(string)
		return text
	}
	return strings.Trim(string(body), "\" \r\n")
}

// renewalTime is halfway through the token's life.
func renewalTime(token string, now time.Time) time.Time {
	life := assumedLife
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	// A new token that seems to have expired shows a wrong clock.
	if err == nil && claims.ExpiresAt != nil && claims.ExpiresAt.After(now) {
		life = claims.ExpiresAt.Sub(now)
	}
	return now.Add(life / 2)
}

func accountOrigin(cfg config.Snowflake) string {
	if cfg.Endpoint != nil {
		return cfg.Endpoint.Scheme + "://" + cfg.Endpoint.Host
	}
	host := strings.ToLower(strings.ReplaceAll(cfg.Account, "_", "-"))
	if strings.Contains(host, ".cn-") {
		return "https://" + host + ".snowflakecomputing.cn"
	}
	return "https://" + host + ".snowflakecomputing.com"
}

// ingestOrigin keeps a client whose endpoint is on loopback there, whichever host it was told.
func ingestOrigin(cfg config.Snowflake, host string) string {
	if cfg.Endpoint != nil && isLoopback(cfg.Endpoint) {
		return accountOrigin(cfg)
	}
	return "https://" + host
}

func (l *login) accountAccess(now time.Time) (access, error) {
	origin := accountOrigin(l.cfg)
	if token := l.cfg.Token.Reveal(); token != "" {
		return access{origin: origin, token: token, tokenType: "PROGRAMMATIC_ACCESS_TOKEN"}, nil
	}
	key := l.key()
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err != nil {
		return access{}, fmt.Errorf("use TAILRACE_SNOWFLAKE_PRIVATE_KEY: %w", err)
	}
	fingerprint := sha256.Sum256(public)
	account, _, _ := strings.Cut(l.cfg.Account, ".")
	subject := strings.ToUpper(account + "." + l.cfg.User)
	claims := jwt.MapClaims{
		"iss": subject + ".SHA256:" + base64.StdEncoding.EncodeToString(fingerprint[:]),
		"sub": subject,
		"iat": now.Unix(),
		"exp": now.Add(keyPairLife).Unix(),
	}
	if l.cfg.Role != "" {
		claims["scp"] = l.roleScope()
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	if err != nil {
		return access{}, fmt.Errorf("sign with TAILRACE_SNOWFLAKE_PRIVATE_KEY: %w", err)
	}
	return access{origin: origin, token: token, tokenType: "KEYPAIR_JWT"}, nil
}

// grant asks for a token that is good for the ingest host alone.
func (l *login) grant(host string) url.Values {
	if l.cfg.Token.Reveal() == "" {
		return url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "scope": {host}}
	}
	scope := host
	if l.cfg.Role != "" {
		scope += " " + l.roleScope()
	}
	return url.Values{
		"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"scope":              {scope},
		"subject_token_type": {"programmatic_access_token"},
	}
}

// roleScope names the role as Snowflake stores it.
func (l *login) roleScope() string {
	role := strings.ToUpper(l.cfg.Role)
	if quoted, ok := strings.CutPrefix(l.cfg.Role, `"`); ok {
		role = strings.ReplaceAll(strings.TrimSuffix(quoted, `"`), `""`, `"`)
	}
	return "session:role:" + role
}
