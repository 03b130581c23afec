//go:build e2e

package integration

import (
	"fmt"
	"maps"
	"testing"

	"tailrace/integration/internal/stack"
)

// sources are the databases that the scenarios share, with the connectors that they have asked for.
type sources struct {
	postgres       *stack.Postgres
	mariaDB, mySQL *binlogSource
	connectors     []stack.Connector
	// connect is nil until all scenarios are set up.
	connect *stack.Connect
	// postgresMarker is a write that reaches every connector of PostgreSQL.
	postgresMarker string
}

// scenario is what follows a set-up, which has made tables and asked for connectors.
type scenario struct {
	// change runs once Kafka has the snapshots, and check once it has the changes too.
	change, check func(*testing.T)
}

// TestDebezium runs its scenarios in step, since a Connect worker takes longer to start than they to run.
func TestDebezium(t *testing.T) {
	s := startSources(t)
	scenarios := []struct {
		name string
		scenario
	}{
		{"PostgreSQL types", postgresTypes(t, s)},
		{"flattened", flattenedTopics(t, s)},
		{"table options", tableOptions(t, s)},
		{"TOAST", toastedValues(t, s)},
		{"incremental snapshot", incrementalSnapshot(t, s)},
		{"routed topic", routedTopic(t, s)},
		{"partitioned table", partitionedTable(t, s)},
		{"MariaDB", binlogOrders(t, s, s.mariaDB)},
		{"MariaDB types", binlogTypes(t, s, s.mariaDB, "mariadb")},
		{"MySQL", binlogOrders(t, s, s.mySQL)},
		{"MySQL types", binlogTypes(t, s, s.mySQL, "mysql")},
		{"MySQL NOBLOB", unloggedBlobs(t, s)},
		{"dbt", dbtRecipe(t, s)},
		{"lost slot", lostSlot(t, s)},
	}
	connect, err := servers.StartConnect(t.Context(), kafka, s.connectors...)
	must(t, err)
	t.Cleanup(connect.Kill)
	s.connect = connect
	must(t, connect.AwaitStreaming(t.Context(), s.postgres))
	must(t, connect.AwaitBinlogReaders(t.Context(), s.mariaDB.server))
	must(t, connect.AwaitBinlogReaders(t.Context(), s.mySQL.server))
	drain := func() {
		must(t, connect.Drain(t.Context(), s.postgres, s.postgresMarker))
		must(t, connect.DrainBinlog(t.Context(), s.mariaDB.server, s.mariaDB.marker))
		must(t, connect.DrainBinlog(t.Context(), s.mySQL.server, s.mySQL.marker))
	}

	drain()
	for _, each := range scenarios {
		each.change(t)
	}
	drain()
	for _, each := range scenarios {
		t.Run(each.name, each.check)
	}
}

func startSources(t *testing.T) *sources {
	postgres, err := servers.StartPostgres(t.Context())
	must(t, err)
	t.Cleanup(postgres.Stop)
	s := &sources{
		postgres: postgres,
		mariaDB:  startBinlogSource(t, servers.StartMariaDB),
		mySQL:    startBinlogSource(t, servers.StartMySQL),
	}
	s.inPostgres(t, "CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree; "+
		"CREATE TYPE mood AS ENUM ('glad', 'so, so'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0)")
	return s
}

func (s *sources) inPostgres(t *testing.T, sql string) {
	t.Helper()
	execute(t, s.postgres.Pool, sql)
}

// streamSchema adds a connector for a schema of PostgreSQL, which it creates if need be. It returns what
// the names of the tables' topics begin with.
func (s *sources) streamSchema(t *testing.T, schema string, partitions int, settings map[string]string) string {
	t.Helper()
	s.inPostgres(t, fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; CREATE TABLE IF NOT EXISTS %[1]s.marker (id serial PRIMARY KEY)", schema))
	s.postgresMarker += fmt.Sprintf("INSERT INTO %s.marker DEFAULT VALUES;", schema)
	return s.add(stack.PostgresConnector(s.postgres, uniqueName(schema), schema, partitions), schema, settings)
}

func (s *sources) add(connector stack.Connector, namespace string, settings map[string]string) string {
	maps.Copy(connector.Config, settings)
	s.connectors = append(s.connectors, connector)
	return connector.Name + "." + namespace + "."
}

// wantTable compares a table of PostgreSQL with what a query of the mirror returns.
func (s *sources) wantTable(t *testing.T, mirror *tailrace, query string, source *table) {
	t.Helper()
	wantSameRows(t, source, source.expectedRows(t, s.postgres.Pool), mirror.query(t, query))
}

// byID describes a table for comparing only.
func byID(schema, name string, values ...column) *table {
	return &table{schema: schema, name: name, key: []column{compared("id", asIs)}, values: values}
}

func compared(name string, as form) column {
	return column{name: name, form: as}
}

func newDuckDBMirror(t *testing.T, topics string, settings ...string) *tailrace {
	t.Helper()
	return newTailrace(uniqueName("mirror"), newDuckDB(t), append(settings, "TAILRACE_KAFKA_TOPICS="+topics)...)
}
