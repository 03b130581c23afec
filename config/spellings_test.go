package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func loadPairs(pairs ...string) (Config, []string, error) {
	var environ []string
	for _, pair := range pairs {
		environ = append(environ, prefix+pair)
	}
	return Load(environ)
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"256Mi": 256 << 20, "1Gi": 1 << 30, "64Ki": 64 << 10, "1.5GB": 1.5e9, "1.5 GiB": 3 << 29, ".5g": 5e8, "512M": 512e6,
		"0.1Ki": 102, "100B": 100, "010": 10, "1.34217728e+08": 128 << 20, "129e6": 129e6,
	} {
		if got, valid := parseSize(text); !valid || got != want {
			t.Errorf("%s is %d (valid: %t), want %d", text, got, valid, want)
		}
	}
	for _, text := range []string{"", "Mi", "1.5", "1,5GB", "-1Mi", "1/2Gi", "0x10", "1Mbit", "1iB", "1bb", "1e99", "9999999Ti"} {
		if got, valid := parseSize(text); valid {
			t.Errorf("%q is taken as %d", text, got)
		}
	}
}

func TestWholeNumbers(t *testing.T) {
	for text, want := range map[string]int64{"20000": 20000, "2e+06": 2e6, "8.0": 8, "08": 8, "-1": -1} {
		if got, valid := parseWhole(text); !valid || got != want {
			t.Errorf("%s is %d (valid: %t), want %d", text, got, valid, want)
		}
	}
	for _, text := range []string{"", "1.5", "20.000", "20,000", "4/2", "1e30"} {
		if got, valid := parseWhole(text); valid {
			t.Errorf("%q is taken as %d", text, got)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "1h30m": 90 * time.Minute, "30 s": 30 * time.Second, "5min": 5 * time.Minute, "1.5d": 36 * time.Hour,
		"1 Hour 5 minutes": 65 * time.Minute, "45S": 45 * time.Second,
	} {
		if got, valid := parseDuration(text); !valid || got != want {
			t.Errorf("%s is %s (valid: %t), want %s", text, got, valid, want)
		}
	}
	for _, text := range []string{"", "5", "s", "3M", "1 month", "1h30", "1,5s", "999999d"} {
		if got, valid := parseDuration(text); valid {
			t.Errorf("%q is taken as %s", text, got)
		}
	}
}

func TestChoicesInOtherSpellings(t *testing.T) {
	cfg, warnings, err := loadPairs("DESTINATION=PostgreSQL", "POSTGRES_URL=postgres://db/shop", "LOG_LEVEL=WARNING", "LOG_FORMAT=console",
		"KAFKA_SASL_MECHANISM=scram_sha_512", "KAFKA_SASL_USERNAME=ada", "KAFKA_SASL_PASSWORD=p", "KAFKA_TLS=0",
		"OUT_OF_RANGE=DEAD_LETTER", "HISTORY=false", "WRITE_MODE=Streaming", "BACKFILL_DEFAULTS=1", "ADMIN_ADDR=none")
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	table := cfg.TableFor("orders")
	got := []any{
		cfg.Destination, cfg.LogLevel, cfg.LogFormat, cfg.Kafka.Security.Mechanism, cfg.Kafka.Security.TLS == nil,
		table.OutOfRange, table.History, table.WriteMode, table.BackfillDefaults, cfg.Admin.Addr,
	}
	want := []any{"postgres", "warn", "text", "SCRAM-SHA-512", true, OutOfRangeDeadLetter, HistoryOff, WriteStream, true, ""}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, pair := range []string{"HISTORY=true", "OUT_OF_RANGE=none", "BACKFILL_DEFAULTS=-1"} {
		if _, _, err := loadPairs(pair); err == nil {
			t.Errorf("%s is accepted", pair)
		}
	}
}

func TestListenerPrefixes(t *testing.T) {
	const login = " KAFKA_SASL_MECHANISM=PLAIN KAFKA_SASL_USERNAME=ada KAFKA_SASL_PASSWORD=hunter2"
	for settings, want := range map[string]string{
		"PLAINTEXT://a:1,plaintext://b:2,c":     "[a:1 b:2 c] TLS false",
		"SSL://[::1]:9093":                      "[[::1]:9093] TLS true",
		"SASL_SSL://a:1" + login:                "[a:1] TLS true",
		"SASL_PLAINTEXT://a:1" + login:          "[a:1] TLS false",
		"SSL://a:1 KAFKA_TLS=false":             "SSL://, which means TLS",
		"PLAINTEXT://a:1 KAFKA_TLS=true":        "which means no TLS",
		"PLAINTEXT://a KAFKA_TLS_SERVER_NAME=b": "which means no TLS",
		"PLAINTEXT://a:1" + login:               "SASL_PLAINTEXT listener",
		"SSL://a:1" + login:                     "SASL_SSL listener",
		"SASL_SSL://a:1":                        "needs a login",
		"SSL://a:1,PLAINTEXT://b:2":             "one listener",
		"hunter2://a:1":                         "prefix of entry 1",
		"SSL://":                                "entry 1 is not host:port",
	} {
		cfg, _, err := loadPairs(strings.Fields("KAFKA_BROKERS=" + settings)...)
		got := fmt.Sprint(cfg.Kafka.Brokers, " TLS ", cfg.Kafka.Security.TLS != nil)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "\n") {
			t.Errorf("%s gave %q, want %q", settings, got, want)
		}
	}
}

func TestNoSettingTakesQuotesSilently(t *testing.T) {
	env := newEnvironment(nil)
	env.config()
	for _, name := range env.known {
		for _, value := range []string{`'hunter2'`, `"hunter2" # a comment`, `“hunter2”`} {
			destination, _, _ := strings.Cut(name, "_")
			if !slices.Contains([]string{"BIGQUERY", "SNOWFLAKE", "POSTGRES"}, destination) {
				destination = "duckdb"
			}
			_, warnings, err := loadPairs("DESTINATION="+destination, name+"="+value)
			isRefused := strings.Contains(fmt.Sprint(err), prefix+name+" is in quotes") || strings.Contains(fmt.Sprint(err), "as SQL would have it")
			isWarnedOf := len(warnings) == 1 && strings.HasPrefix(warnings[0], prefix+name+" begins with a quote")
			if !isRefused && !isWarnedOf || strings.Contains(fmt.Sprint(warnings), "hunter2") {
				t.Errorf("%s=%s gave %v and %q", name, value, err, warnings)
			}
		}
	}
}

func TestQuotesWhereTheyMayBeMeant(t *testing.T) {
	cfg, warnings, err := loadPairs(`ADMIN_TOKEN="t"`, `SNOWFLAKE_SCHEMA="raw"`)
	if err != nil || len(warnings) != 1 || cfg.Admin.Token.Reveal() != `"t"` || cfg.Snowflake.Schema != `"raw"` {
		t.Errorf("got %q, %q, %q and %v", cfg.Admin.Token.Reveal(), cfg.Snowflake.Schema, warnings, err)
	}
	_, _, err = loadPairs(`TABLE_NAME="{schema}_{table}"`)
	if err == nil || !strings.Contains(err.Error(), "--env-file") {
		t.Errorf("a template in quotes gave %v", err)
	}
}

func TestVariablesOfAServiceDrawNoWarning(t *testing.T) {
	for _, service := range []string{"", "ADMIN_", "KAFKA_", "EU_2_POSTGRES_"} {
		for _, variable := range []string{
			"SERVICE_HOST=10.0.0.11", "SERVICE_HOST=fd00:10:96::b", "SERVICE_PORT=9090", "SERVICE_PORT_HTTP_METRICS=9090",
			"PORT=tcp://10.0.0.11:9090", "PORT=udp://[fd00::b]:53", "PORT_9090_TCP=tcp://10.0.0.11:9090",
			"PORT_9090_TCP_PROTO=tcp", "PORT_9090_TCP_PORT=9090", "PORT_53_UDP_ADDR=10.0.0.11",
		} {
			if _, warnings, err := loadPairs(service + variable); err != nil || len(warnings) > 0 {
				t.Errorf("%s%s gave %v and %q", service, variable, err, warnings)
			}
		}
	}
	for _, guess := range []string{"ADMIN_PORT=9090", "PORT=8080", "KAFKA_SERVICE_HOST=kafka", "KAFKA_HOST=10.0.0.11", "KAFKA_TOPIC=orders"} {
		if _, warnings, _ := loadPairs(guess); len(warnings) != 1 {
			t.Errorf("%s gave %q", guess, warnings)
		}
	}
}

func TestExcludeThatCannotBeMeantIsRefused(t *testing.T) {
	for list, want := range map[string]string{"a_bak,b_bak": "with |", "a_bak | b_bak": "with |", ".*_bak  # copies": "ends in a comment"} {
		if _, _, err := loadPairs("KAFKA_TOPICS_EXCLUDE=" + list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", list, err)
		}
	}
	cfg, _, err := loadPairs("KAFKA_BROKERS=a", "KAFKA_TOPICS=t1,t22", `KAFKA_TOPICS_EXCLUDE=t\d{1,2}`)
	if err != nil || !strings.Contains(fmt.Sprint(cfg.Kafka.Check()), "leaves out every topic") {
		t.Errorf("got %v and %v", err, cfg.Kafka.Check())
	}
}
