package config

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Snowflake configures that destination. docs/snowflake.md explains each setting.
type Snowflake struct {
	Account, User string
	// These four are written as in SQL: case matters only inside double quotes.
	Role, Warehouse, Database, Schema string
	Routing                           Routing
	// Endpoint replaces the address that Account implies. It may be nil.
	Endpoint *url.URL

	// Exactly one of PrivateKey, Token, OAuthToken, OAuthClientSecret and WorkloadIdentity is set.
	PrivateKey, PrivateKeyPassphrase Secret
	Token                            Secret
	OAuthToken, OAuthClientSecret    Secret
	OAuthClientID, OAuthScope        string
	OAuthTokenURL                    *url.URL
	// WorkloadIdentity is "aws", "azure", "gcp" or empty.
	WorkloadIdentity string

	LockTimeout, StatementTimeout time.Duration
	// LongStatementTimeout limits work that cannot be made smaller. Zero means six hours.
	LongStatementTimeout time.Duration
	// MaxWriters is how many tables may use the warehouse for writing at once. Zero means 16.
	MaxWriters int
	// BulkBytes is the size of request above which a batch goes by PUT and COPY.
	BulkBytes int64
}

// Snowflake cannot retry a statement of more than 1 MB, parameters included.
const snowflakeRequestBytes = 1_000_000

var (
	snowflakeAccountPattern = regexp.MustCompile(`^[\w-]+(\.[\w-]+){0,3}$`)
	snowflakeNamePattern    = regexp.MustCompile(`^([A-Za-z_][\w$]*|"([^"]|"")+")$`)
)

func (env *environment) snowflake(chosen bool) Snowflake {
	before := len(env.problems)
	s := Snowflake{
		Account:   env.text("SNOWFLAKE_ACCOUNT", ""),
		User:      env.text("SNOWFLAKE_USER", ""),
		Role:      env.snowflakeName("SNOWFLAKE_ROLE", ""),
		Warehouse: env.snowflakeName("SNOWFLAKE_WAREHOUSE", ""),
		Database:  env.snowflakeName("SNOWFLAKE_DATABASE", ""),
		Schema:    env.snowflakeName("SNOWFLAKE_SCHEMA", "PUBLIC"),
		Endpoint:  env.secureURL("SNOWFLAKE_ENDPOINT"),

		PrivateKey:           env.secret("SNOWFLAKE_PRIVATE_KEY"),
		PrivateKeyPassphrase: env.secret("SNOWFLAKE_PRIVATE_KEY_PASSPHRASE"),
		Token:                env.secret("SNOWFLAKE_TOKEN"),
		OAuthToken:           env.secret("SNOWFLAKE_OAUTH_TOKEN"),
		OAuthClientID:        env.text("SNOWFLAKE_OAUTH_CLIENT_ID", ""),
		OAuthClientSecret:    env.secret("SNOWFLAKE_OAUTH_CLIENT_SECRET"),
		OAuthScope:           env.text("SNOWFLAKE_OAUTH_SCOPE", ""),
		OAuthTokenURL:        env.secureURL("SNOWFLAKE_OAUTH_TOKEN_URL"),

		LockTimeout:      env.duration("SNOWFLAKE_LOCK_TIMEOUT", "1m", time.Second),
		StatementTimeout: env.duration("SNOWFLAKE_STATEMENT_TIMEOUT", "4m", time.Second),
		BulkBytes:        env.size("SNOWFLAKE_BULK_BYTES", "768KiB", 0),

		LongStatementTimeout: env.duration("SNOWFLAKE_LONG_STATEMENT_TIMEOUT", "6h", time.Second),
		MaxWriters:           env.integer("SNOWFLAKE_MAX_WRITERS", "16", 1),
	}
	if provider := env.choice("SNOWFLAKE_WORKLOAD_IDENTITY", "none", "aws", "azure", "gcp"); provider != "none" {
		s.WorkloadIdentity = provider
	}
	if !chosen {
		// An unused destination's problems do not count. Its key file may be mounted only in another deployment.
		env.problems = env.problems[:before]
		return s
	}
	env.checkSnowflake(s)
	return s
}

func (env *environment) checkSnowflake(s Snowflake) {
	require := func(name, what string) {
		if env.values[name] == "" {
			env.problemf("%s is not set: give %s", name, what)
		}
	}
	const account = "the account identifier, such as myorg-myaccount"
	require("SNOWFLAKE_ACCOUNT", account)
	isIdentifier := snowflakeAccountPattern.MatchString(s.Account) && !strings.Contains(strings.ToLower(s.Account), "snowflakecomputing")
	if s.Account != "" && !isIdentifier {
		env.problemf("SNOWFLAKE_ACCOUNT must be %s, and not an address", account)
	}
	require("SNOWFLAKE_WAREHOUSE", "the warehouse that runs the statements")
	require("SNOWFLAKE_DATABASE", "the database that holds the mirrors")
	if s.WorkloadIdentity == "" {
		require("SNOWFLAKE_USER", "the user's login name")
	}
	if s.OAuthClientSecret.Reveal() != "" {
		require("SNOWFLAKE_OAUTH_CLIENT_ID", "the client that the secret belongs to")
		require("SNOWFLAKE_OAUTH_TOKEN_URL", "the identity provider's token endpoint")
	}
	ways := 0
	for _, credential := range []string{s.PrivateKey.Reveal(), s.Token.Reveal(), s.OAuthToken.Reveal(), s.OAuthClientSecret.Reveal(), s.WorkloadIdentity} {
		if credential != "" {
			ways++
		}
	}
	if ways != 1 {
		env.problems = append(env.problems, fmt.Errorf("%d ways to log in to Snowflake are set: set exactly one of %sSNOWFLAKE_PRIVATE_KEY_FILE, "+
			"_TOKEN, _OAUTH_TOKEN, _OAUTH_CLIENT_SECRET and _WORKLOAD_IDENTITY", ways, prefix))
	}
	if s.Endpoint != nil && strings.Trim(s.Endpoint.Path, "/")+s.Endpoint.RawQuery != "" {
		env.problemf("SNOWFLAKE_ENDPOINT must end after its host and port")
	}
	if s.BulkBytes > snowflakeRequestBytes {
		env.reject("SNOWFLAKE_BULK_BYTES", env.values["SNOWFLAKE_BULK_BYTES"], "use at most 1MB, which is Snowflake's limit for a statement")
	}
}

func (env *environment) snowflakeName(name, fallback string) string {
	value := env.verbatim(name, fallback)
	if value != "" && !snowflakeNamePattern.MatchString(value) {
		env.reject(name, value, "give one name as SQL would have it, in double quotes unless it has only letters, digits, _ and $")
	}
	return value
}
