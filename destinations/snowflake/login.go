package snowflake

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"database/sql/driver"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	sf "github.com/snowflakedb/gosnowflake/v2"
	"github.com/youmark/pkcs8"

	"tailrace/config"
	"tailrace/internal/lastgood"
	"tailrace/internal/retry"
)

const (
	loginTimeout   = time.Minute
	cleanupTimeout = 5 * time.Second
)

// connector logs in. Each session gets parameters of its own, because the driver writes to the map.
type connector struct {
	cfg  config.Snowflake
	base sf.Config
	// secret is the token, the client secret or the key that logs in. It is empty with workload identity.
	secret config.Secret
	// key returns the parsed private key. It is nil with any other way of logging in.
	key func() *rsa.PrivateKey
}

// Connect uses the secret as its file has it now.
func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	settings := c.base
	switch settings.Authenticator {
	case sf.AuthTypePat, sf.AuthTypeOAuth:
		settings.Token = c.secret.Reveal()
	case sf.AuthTypeOAuthClientCredentials:
		settings.OauthClientSecret = c.secret.Reveal()
	case sf.AuthTypeJwt:
		settings.PrivateKey = c.key()
	}
	settings.Params = map[string]*string{}
	for name, value := range sessionParameters(c.cfg) {
		settings.Params[name] = &value
	}
	conn, err := sf.NewConnector(sf.SnowflakeDriver{}, settings).Connect(ctx)
	if err == nil {
		c.secret.NoteAccepted()
	}
	return conn, err
}

// classify is that of the package, for the error of a login.
func (c connector) classify(err error) error {
	classified := classify(err)
	isRefusal := !errors.Is(classified, retry.ErrTransient) && !errors.Is(err, context.Canceled)
	if isRefusal && c.secret.MayBeRotating() {
		return fmt.Errorf("%w: %w", retry.ErrRotation, classified)
	}
	return classified
}

func (connector) Driver() driver.Driver { return sf.SnowflakeDriver{} }

// sessionParameters pins whatever an account or a user could set to change the meaning of our SQL.
func sessionParameters(cfg config.Snowflake) map[string]string {
	return map[string]string{
		"lock_timeout":                    strconv.Itoa(int(cfg.LockTimeout.Seconds())),
		"statement_timeout_in_seconds":    strconv.Itoa(int(cfg.LongStatementTimeout.Seconds())),
		"abort_detached_query":            "true",
		"autocommit":                      "true",
		"transaction_abort_on_error":      "true",
		"error_on_nondeterministic_merge": "true",
		"opt_out_error_logging":           "true", // it would skip a bad row and report success
		"quoted_identifiers_ignore_case":  "false",
		"timezone":                        "UTC",
		"date_input_format":               "AUTO",
		"time_input_format":               "AUTO",
		"timestamp_input_format":          "AUTO",
		"query_tag":                       queryTag("sql", ""),
		"client_session_keep_alive":       "true",
		"client_telemetry_enabled":        "false",
	}
}

func newConnector(cfg config.Snowflake) (connector, error) {
	account, region, _ := strings.Cut(cfg.Account, ".")
	base := sf.Config{
		Account: account, Region: region, User: cfg.User, Role: cfg.Role,
		Warehouse: cfg.Warehouse, Database: cfg.Database, Schema: cfg.Schema,
		Application: "Tailrace", CleanupTimeout: cleanupTimeout,
		// The caller has the retry budget, and logs each attempt.
		MaxRetryCount:                  1,
		ClientStoreTemporaryCredential: sf.ConfigBoolFalse, ClientRequestMfaToken: sf.ConfigBoolFalse,
	}
	if at := cfg.Endpoint; at != nil {
		base.Protocol = at.Scheme
		base.Host = strings.TrimSuffix(at.Host, ":"+at.Port())
		base.Port, _ = strconv.Atoi(at.Port())
		if base.Port == 0 && at.Scheme == "http" {
			base.Port = 80
		}
		// Plain HTTP is on loopback, and needs none of the driver's certificate checks.
		// The wrapper keeps the driver from changing the standard transport.
		if at.Scheme == "http" {
			base.Transporter = struct{ http.RoundTripper }{http.DefaultTransport}
		}
	}
	var secret config.Secret
	var key func() *rsa.PrivateKey
	var err error
	switch {
	case cfg.WorkloadIdentity != "":
		base.Authenticator = sf.AuthTypeWorkloadIdentityFederation
		base.WorkloadIdentityProvider = strings.ToUpper(cfg.WorkloadIdentity)
	case cfg.Token.Reveal() != "":
		base.Authenticator = sf.AuthTypePat
		secret = cfg.Token
	case cfg.OAuthToken.Reveal() != "":
		base.Authenticator = sf.AuthTypeOAuth
		secret = cfg.OAuthToken
	case cfg.OAuthTokenURL != nil && cfg.OAuthClientSecret.Reveal() != "":
		base.Authenticator = sf.AuthTypeOAuthClientCredentials
		base.OauthTokenRequestURL = cfg.OAuthTokenURL.String()
		base.OauthClientID = cfg.OAuthClientID
		base.OauthScope = cfg.OAuthScope
		secret = cfg.OAuthClientSecret
	default:
		base.Authenticator = sf.AuthTypeJwt
		secret = cfg.PrivateKey
		key, err = lastgood.Follow(func() (*rsa.PrivateKey, error) {
			return parseKey(cfg.PrivateKey.Reveal(), cfg.PrivateKeyPassphrase.Reveal())
		})
	}
	return connector{cfg: cfg, base: base, secret: secret, key: key}, errors.Join(err, quietDriver(cfg))
}

// silenceLog turns off the driver's log, which quotes Snowflake's messages, and they quote values.
var silenceLog = sync.OnceValue(func() error {
	sf.GetLogger().SetOutput(io.Discard)
	return sf.GetLogger().SetLogLevel("off")
})

// quietDriver sets the switches that the driver takes only from the environment. It reads them at
// the first login, not when it is imported.
func quietDriver(cfg config.Snowflake) error {
	err := errors.Join(silenceLog(), os.Setenv("SF_DISABLE_MINICORE", "true"))
	if cfg.WorkloadIdentity == "" {
		err = errors.Join(err, os.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true"))
	}
	return err
}

// parseKey takes PEM, or its base64 body alone. The parsers' errors could quote bytes of the key.
func parseKey(text, passphrase string) (*rsa.PrivateKey, error) {
	der, _ := base64.StdEncoding.DecodeString(text)
	if block, _ := pem.Decode([]byte(strings.ReplaceAll(text, `\n`, "\n"))); block != nil {
		der = block.Bytes
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	for _, password := range []string{"", passphrase} {
		if key, err := pkcs8.ParsePKCS8PrivateKeyRSA(der, []byte(password)); err == nil {
			return key, nil
		}
	}
	return nil, errors.New("TAILRACE_SNOWFLAKE_PRIVATE_KEY is not an RSA private key in PEM form, " +
		"or it is encrypted and TAILRACE_SNOWFLAKE_PRIVATE_KEY_PASSPHRASE does not open it")
}
