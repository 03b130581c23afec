//go:build e2e

package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
)

const (
	jsonConverter  = "org.apache.kafka.connect.json.JsonConverter"
	postgresPlugin = "debezium-postgres"
)

// PostgresConnector streams one schema of source, as JSON with the schema envelope,
// into topics named <name>.<schema>.<table>. But for addresses, names, pace and intervals, it is
// the connector that docker-compose.yml registers.
func PostgresConnector(source *Postgres, name, schema string, partitions int) Connector {
	config := recommendedSettings()
	maps.Copy(config, map[string]string{
		"database.hostname":     source.Addr.IP.String(),
		"database.port":         strconv.Itoa(source.Addr.Port),
		"slot.name":             name,
		"publication.name":      name,
		"topic.prefix":          name,
		"schema.include.list":   schema,
		"poll.interval.ms":      "50",
		"heartbeat.interval.ms": "500",

		// Debezium's default. The test of all types covers the recommended mode.
		"interval.handling.mode": "numeric",

		"topic.creation.default.partitions": strconv.Itoa(partitions),
	})
	return Connector{Name: name, plugin: postgresPlugin, Config: config}
}

// recommendedSettings panics if the checkout that this was compiled from is broken.
func recommendedSettings() (settings map[string]string) {
	_, here, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(here), "../../../deploy/debezium/postgres-connector.json"))
	if err == nil {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil {
		panic(fmt.Errorf("read the connector's settings: %w", err))
	}
	return settings
}

// DisableSchemas drops the envelope. Decimals become strings, since their bytes mean nothing without a scale.
func (c *Connector) DisableSchemas() {
	c.Config["key.converter.schemas.enable"] = "false"
	c.Config["value.converter.schemas.enable"] = "false"
	c.Config["decimal.handling.mode"] = "string"
}

// AwaitStreaming returns once every PostgreSQL connector has finished its snapshot of source and reads the WAL.
func (c *Connect) AwaitStreaming(ctx context.Context, source *Postgres) error {
	return c.Await(ctx, "the snapshots to finish", func(ctx context.Context) error {
		var streaming int
		err := source.Pool.QueryRow(ctx, "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'").Scan(&streaming)
		if want := len(c.connectorsOf(postgresPlugin)); err == nil && streaming < want {
			return fmt.Errorf("%d of %d connectors stream", streaming, want)
		}
		return err
	})
}

// Drain runs lastWrite, which must change a row for every PostgreSQL connector, and returns once
// Kafka has acknowledged that change and all before it. Nothing else may write meanwhile.
func (c *Connect) Drain(ctx context.Context, source *Postgres, lastWrite string) error {
	var before int64
	if err := source.Pool.QueryRow(ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint").Scan(&before); err != nil {
		return err
	}
	if _, err := source.Pool.Exec(ctx, lastWrite); err != nil {
		return fmt.Errorf("%s: %w", lastWrite, err)
	}
	// Connect stores an offset only when every record up to it is acknowledged. A heartbeat moves
	// the offset too, even within a transaction, so only the one that follows the commit will do.
	return c.Await(ctx, "the connectors to catch up", func(ctx context.Context) error {
		for _, connector := range c.connectorsOf(postgresPlugin) {
			stored, err := c.storedOffset(ctx, connector)
			if err != nil {
				return err
			}
			if stored.LastCommit <= before {
				return fmt.Errorf("connector %s has sent the commit at LSN %d, and none after %d", connector.Name, stored.LastCommit, before)
			}
		}
		return nil
	})
}

// StoredLSNs returns the WAL position from which each PostgreSQL connector would resume, or 0 if it has none.
func (c *Connect) StoredLSNs(ctx context.Context) (map[string]int64, error) {
	lsns := map[string]int64{}
	for _, connector := range c.connectorsOf(postgresPlugin) {
		stored, err := c.storedOffset(ctx, connector)
		if err != nil {
			return nil, err
		}
		lsns[connector.Name] = stored.LSN
	}
	return lsns, nil
}

func (c *Connect) connectorsOf(plugin string) []Connector {
	return slices.DeleteFunc(slices.Clone(c.connectors), func(connector Connector) bool { return connector.plugin != plugin })
}

// sourceOffset has PostgreSQL's fields, and then those of MySQL and MariaDB.
type sourceOffset struct {
	LSN        int64 `json:"lsn"`
	LastCommit int64 `json:"lsn_commit"`

	File     string
	Pos      int64
	Snapshot any
}

func (c *Connect) storedOffset(ctx context.Context, connector Connector) (sourceOffset, error) {
	var stored struct {
		Offsets []struct{ Offset sourceOffset }
	}
	if err := c.get(ctx, &stored, "connectors", connector.Name, "offsets"); err != nil || len(stored.Offsets) == 0 {
		return sourceOffset{}, err
	}
	return stored.Offsets[0].Offset, nil
}
