package config

import (
	"math"
	"regexp"
	"strings"
	"time"
)

// Postgres configures that destination. docs/postgres.md explains each setting.
type Postgres struct {
	URL Secret
	// Schema is the name itself, without quotes.
	Schema      string
	Routing     Routing
	Connections int

	LockTimeout, StatementTimeout, IdleTimeout time.Duration
}

// A password with a raw @, /, ? or # would be taken for a host or a database, and be printed as one.
var postgresURLPattern = regexp.MustCompile(`^postgres(ql)?://([^@/?#]*@)?[^@]*$`)

func (env *environment) postgres(chosen bool) Postgres {
	before := len(env.problems)
	p := Postgres{
		URL:              env.secret("POSTGRES_URL"),
		Schema:           env.text("POSTGRES_SCHEMA", "public"),
		Connections:      env.integer("POSTGRES_CONNECTIONS", "8", 2),
		LockTimeout:      env.postgresTimeout("POSTGRES_LOCK_TIMEOUT", "30s"),
		StatementTimeout: env.postgresTimeout("POSTGRES_STATEMENT_TIMEOUT", "4m"),
		IdleTimeout:      env.postgresTimeout("POSTGRES_IDLE_TIMEOUT", "10s"),
	}
	if !postgresURLPattern.MatchString(p.URL.Reveal()) {
		env.problemf("POSTGRES_URL or its _FILE must give an address like " +
			"postgres://user:password@host:5432/database, with any special characters percent-encoded")
	}
	if len(p.Schema) > 63 || strings.HasPrefix(p.Schema, "pg_") {
		env.reject("POSTGRES_SCHEMA", p.Schema, "use a name of at most 63 bytes that does not begin with pg_")
	}
	if p.Connections > 1000 {
		env.reject("POSTGRES_CONNECTIONS", env.values["POSTGRES_CONNECTIONS"], "use at most 1000")
	}
	if !chosen { // an unused destination's problems do not count
		env.problems = env.problems[:before]
	}
	return p
}

// postgresTimeout reads a duration that the server can hold, as 31 bits of milliseconds.
func (env *environment) postgresTimeout(name, fallback string) time.Duration {
	d := env.duration(name, fallback, 100*time.Millisecond)
	if d.Milliseconds() > math.MaxInt32 {
		env.reject(name, env.values[name], "use at most 596h")
	}
	return d
}
