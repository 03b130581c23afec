// Package config turns the environment into one validated value.
package config

import (
	"errors"
	"regexp"
	"slices"
	"time"
)

// Config is every setting. docs/settings.md explains each.
type Config struct {
	Kafka       Kafka
	Destination string
	DuckDB      DuckDB
	BigQuery    BigQuery
	Snowflake   Snowflake
	Postgres    Postgres

	Decoding     Decoding
	TableName    TableName
	Routing      Routing
	SharedTables []string
	SoftDelete   bool
	Tables       Tables

	FlushInterval time.Duration
	// FlushEarly allows a cheap write before FlushInterval has passed. It is set if the user left the
	// interval at its default and the destination does not bill for writes.
	FlushEarly bool
	// defaultFlush says that the user left FlushInterval at its default.
	defaultFlush bool
	BatchRows    int
	BatchBytes   int64
	BufferBytes  int64

	// StopFailedTable stops only the table that has a permanent error, and not the process.
	StopFailedTable   bool
	HaltOnBadEvent    bool
	DLQTopic          string
	DLQMaxConsecutive int
	// IgnoreResets treats events as stale, rather than as bad events, after the source's positions have gone back.
	IgnoreResets    bool
	RetryBudget     time.Duration
	ShutdownTimeout time.Duration
	// AcceptGaps has the entries, as errors printed them, of the gaps to go on past.
	AcceptGaps []string

	Admin Admin
	// HeartbeatTopics replace the heartbeat topics that are otherwise derived from the topics' names.
	HeartbeatTopics []string
	// WatermarkMargin is how long a record may take to reach its partition after a later one of its connector was read.
	WatermarkMargin time.Duration

	LogLevel  string
	LogFormat string
}

// Kafka says what to consume, and as whom.
type Kafka struct {
	Brokers []string
	Topics  []string
	// TopicsRegex is anchored at both ends, or nil.
	TopicsRegex *regexp.Regexp
	// TopicsExclude matches the topics to leave out of either choice. It is anchored at both ends, or nil.
	TopicsExclude  *regexp.Regexp
	Group          string
	InstanceID     string
	SessionTimeout time.Duration
	Security       Security
}

// DuckDB configures the embedded destination.
type DuckDB struct {
	Path    string
	Routing Routing
}

// Load reads "NAME=value" pairs. The error names every setting that is wrong. The warnings are
// about TAILRACE_ variables that are not settings and about secrets in quotes, and are returned even with an error.
func Load(environ []string) (cfg Config, warnings []string, err error) {
	env := newEnvironment(environ)
	cfg = env.config()
	return cfg, append(env.warnings, env.unknown()...), errors.Join(env.problems...)
}

func (env *environment) config() (cfg Config) {
	destination := env.choice("DESTINATION", "duckdb", "bigquery", "snowflake", "postgres")
	batchRows := "20000"
	batchBytes := "40MiB"
	bufferBytes := "128MiB"
	remote := isCloudWarehouse(destination)
	if remote { // a statement there takes seconds, however few its rows
		batchRows = "200000"
		batchBytes = "160MiB"
		bufferBytes = "512MiB"
	}
	brokers, protocol := env.brokers("KAFKA_BROKERS")
	cfg = Config{
		Kafka: Kafka{
			Brokers:        brokers,
			Topics:         env.topics("KAFKA_TOPICS"),
			TopicsRegex:    env.topicRegex("KAFKA_TOPICS_REGEX"),
			TopicsExclude:  env.topicRegex("KAFKA_TOPICS_EXCLUDE"),
			Group:          env.text("KAFKA_GROUP", "tailrace"),
			InstanceID:     env.text("KAFKA_INSTANCE_ID", ""),
			SessionTimeout: env.duration("KAFKA_SESSION_TIMEOUT", "45s", time.Second),
			Security:       env.security(protocol),
		},
		Destination: destination,
		DuckDB:      DuckDB{Path: env.text("DUCKDB_PATH", "tailrace.duckdb")},
		BigQuery:    env.bigQuery(destination == "bigquery"),
		Snowflake:   env.snowflake(destination == "snowflake"),
		Postgres:    env.postgres(destination == "postgres"),

		Decoding:     env.decoding(),
		TableName:    env.tableName("TABLE_NAME", "{table}"),
		SharedTables: env.list("SHARED_TABLES"),
		SoftDelete:   env.choice("DELETE_MODE", "hard", "soft") == "soft",
		Tables:       env.tables(),

		FlushInterval: env.duration("FLUSH_INTERVAL", "1s", time.Millisecond),
		FlushEarly:    !remote && env.values["FLUSH_INTERVAL"] == "",
		defaultFlush:  env.values["FLUSH_INTERVAL"] == "",
		BatchRows:     env.integer("BATCH_ROWS", batchRows, 1),
		BatchBytes:    env.size("BATCH_BYTES", batchBytes, 1),
		BufferBytes:   env.size("BUFFER_BYTES", bufferBytes, 64<<10),

		StopFailedTable:   env.choice("ON_TABLE_FAILURE", "exit", "stop-table") == "stop-table",
		HaltOnBadEvent:    env.choice("ON_BAD_EVENT", "dead-letter", "halt") == "halt",
		DLQMaxConsecutive: env.integer("DLQ_MAX_CONSECUTIVE", "100", 0),
		IgnoreResets:      env.choice("ON_POSITION_RESET", "dead-letter", "ignore") == "ignore",
		RetryBudget:       env.duration("RETRY_BUDGET", "5m", time.Millisecond),
		ShutdownTimeout:   env.duration("SHUTDOWN_TIMEOUT", "15s", 0),
		AcceptGaps:        env.acceptedGaps("ACCEPT_GAPS"),

		Admin:           env.admin(),
		HeartbeatTopics: env.topics("HEARTBEAT_TOPICS"),
		WatermarkMargin: env.duration("WATERMARK_MARGIN", "10s", time.Millisecond),

		LogLevel:  env.choice("LOG_LEVEL", "info", "debug", "warn", "error"),
		LogFormat: env.choice("LOG_FORMAT", "text", "json"),
	}
	cfg.Routing = env.routing(cfg)
	cfg.DuckDB.Routing = cfg.Routing
	cfg.BigQuery.Routing = cfg.Routing
	cfg.Snowflake.Routing = cfg.Routing
	cfg.Postgres.Routing = cfg.Routing
	cfg.DLQTopic = env.text("DLQ_TOPIC", cfg.Kafka.Group+".dlq")
	if !cfg.HaltOnBadEvent && !topicPattern.MatchString(cfg.DLQStateTopic()) {
		env.reject("DLQ_TOPIC", cfg.DLQTopic, topicAdvice)
	}
	if slices.Contains(cfg.Kafka.Topics, cfg.DLQTopic) || slices.Contains(cfg.Kafka.Topics, cfg.DLQStateTopic()) {
		env.reject("DLQ_TOPIC", cfg.DLQTopic, "it is also in TAILRACE_KAFKA_TOPICS; use a topic of its own")
	}
	return cfg
}

// isCloudWarehouse reports whether the destination bills for each statement.
func isCloudWarehouse(destination string) bool {
	return destination == "bigquery" || destination == "snowflake"
}

// AppendsEarly reports whether the table is streamed to a cloud warehouse, and the user chose no flush interval
// for it. An append there costs the same however its changes are batched, so they need not wait.
func (c Config) AppendsEarly(t Table) bool {
	return t.WriteMode == WriteStream && isCloudWarehouse(c.Destination) && c.defaultFlush && t.FlushInterval == c.FlushInterval
}

// DLQStateTopic holds the states of dead letters, and the requests to replay them.
func (c Config) DLQStateTopic() string { return c.DLQTopic + ".state" }

// Subscribes reports whether the topic is one to mirror.
func (c Config) Subscribes(topic string) bool {
	if c.Kafka.excludes(topic) {
		return false
	}
	if pattern := c.Kafka.TopicsRegex; pattern != nil {
		return pattern.MatchString(topic) && topic != c.DLQTopic && topic != c.DLQStateTopic()
	}
	return slices.Contains(c.Kafka.Topics, topic)
}

func (k Kafka) excludes(topic string) bool {
	return k.TopicsExclude != nil && k.TopicsExclude.MatchString(topic)
}

// Check returns an error unless brokers are set, and topics are chosen in exactly one way.
func (k Kafka) Check() error {
	var problems []error
	if len(k.Brokers) == 0 {
		problems = append(problems, errors.New("TAILRACE_KAFKA_BROKERS is not set: give host:port of one or more brokers, separated by commas"))
	}
	hasList := len(k.Topics) > 0
	hasRegex := k.TopicsRegex != nil
	hasIncludedTopic := slices.ContainsFunc(k.Topics, func(topic string) bool { return !k.excludes(topic) })
	switch {
	case hasList && hasRegex:
		problems = append(problems, errors.New("TAILRACE_KAFKA_TOPICS and TAILRACE_KAFKA_TOPICS_REGEX are both set: keep one"))
	case !hasList && !hasRegex:
		problems = append(problems, errors.New("no topics are chosen: set TAILRACE_KAFKA_TOPICS or TAILRACE_KAFKA_TOPICS_REGEX"))
	case hasList && !hasIncludedTopic:
		problems = append(problems, errors.New("TAILRACE_KAFKA_TOPICS_EXCLUDE leaves out every topic of TAILRACE_KAFKA_TOPICS: change one of them"))
	}
	return errors.Join(problems...)
}
