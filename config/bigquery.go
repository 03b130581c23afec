package config

import (
	"net/url"
	"regexp"
	"strings"
	"time"
)

// maxBulkBytes leaves room for the SQL in a request, of which BigQuery takes 10 MB.
const maxBulkBytes = 8 << 20

var (
	bigQueryProject = regexp.MustCompile(`^([a-z0-9.-]+:)?[a-z0-9][a-z0-9-]*$`)
	bigQueryDataset = regexp.MustCompile(`^\w+$`)
)

// BigQuery configures that destination. docs/bigquery.md explains each setting.
type BigQuery struct {
	Project, Dataset string
	Routing          Routing
	// Location is empty to let BigQuery find it from the dataset.
	Location string
	// Endpoint is a scheme and a host, or empty for Google's. One with http gets no credentials.
	Endpoint string
	// WriteEndpoint is the same for the Storage Write API, which stream mode calls over gRPC. If it is
	// empty while Endpoint is not Google's, stream mode is refused.
	WriteEndpoint string
	// Credentials is a service account's JSON key. Without it, application default credentials apply.
	Credentials Secret
	// DailyBytes is the daily budget of bytes billed.
	DailyBytes int64
	// BulkBytes is the size above which a batch goes through a load job.
	BulkBytes int64
	// StatementTimeout limits a write that can be repeated with fewer rows.
	StatementTimeout time.Duration
	// LongStatementTimeout limits work that cannot be made smaller. Zero means six hours.
	LongStatementTimeout time.Duration
}

func (env *environment) bigQuery(chosen bool) BigQuery {
	before := len(env.problems)
	cfg := BigQuery{
		Project:              env.bigQueryName("BIGQUERY_PROJECT", bigQueryProject, "give the ID of the Google Cloud project, such as acme-analytics"),
		Dataset:              env.bigQueryName("BIGQUERY_DATASET", bigQueryDataset, "give the name of an existing dataset, in letters, digits and underscores"),
		Location:             env.text("BIGQUERY_LOCATION", ""),
		Endpoint:             env.bigQueryEndpoint("BIGQUERY_ENDPOINT"),
		WriteEndpoint:        env.bigQueryEndpoint("BIGQUERY_WRITE_ENDPOINT"),
		Credentials:          env.secret("BIGQUERY_CREDENTIALS"),
		DailyBytes:           env.size("BIGQUERY_DAILY_BYTES", "2TiB", 1<<30),
		BulkBytes:            env.size("BIGQUERY_BULK_BYTES", "4MiB", 0),
		StatementTimeout:     env.duration("BIGQUERY_STATEMENT_TIMEOUT", "4m", time.Second),
		LongStatementTimeout: env.duration("BIGQUERY_LONG_STATEMENT_TIMEOUT", "6h", time.Second),
	}
	if cfg.BulkBytes > maxBulkBytes {
		env.reject("BIGQUERY_BULK_BYTES", env.values["BIGQUERY_BULK_BYTES"], "use at most 8MiB, since BigQuery limits a request to 10 MB")
	}
	if cfg.Credentials.Reveal() != "" && strings.HasPrefix(cfg.Endpoint, "http:") {
		env.reject("BIGQUERY_ENDPOINT", cfg.Endpoint, "credentials are never sent over http: use https, or unset TAILRACE_BIGQUERY_CREDENTIALS")
	}
	schemesDiffer := strings.HasPrefix(cfg.WriteEndpoint, "http:") != strings.HasPrefix(cfg.Endpoint, "http:")
	if cfg.WriteEndpoint != "" && schemesDiffer {
		env.reject("BIGQUERY_WRITE_ENDPOINT", cfg.WriteEndpoint, "use the scheme of TAILRACE_BIGQUERY_ENDPOINT: http for an emulator, and otherwise https")
	}
	if !chosen { // an unused destination's problems do not count
		env.problems = env.problems[:before]
	}
	return cfg
}

func (env *environment) bigQueryName(name string, pattern *regexp.Regexp, remedy string) string {
	value := env.text(name, "")
	if value == "" {
		env.problemf("%s is not set: %s", name, remedy)
	} else if !pattern.MatchString(value) {
		env.reject(name, value, remedy)
	}
	return value
}

func (env *environment) bigQueryEndpoint(name string) string {
	value := env.text(name, "")
	if value == "" {
		return ""
	}
	u, err := url.Parse(value)
	if err == nil && isHTTP(u) {
		origin := u.Scheme + "://" + u.Host
		trimmed := strings.TrimSuffix(value, "/")
		if trimmed == origin || trimmed == origin+"/bigquery/v2" {
			return origin
		}
	}
	// Not quoted, since it may hold a password.
	env.problemf("%s is not a scheme and a host: write it like https://bigquery.googleapis.com", name)
	return ""
}
