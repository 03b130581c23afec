//go:build e2e

package stack

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
)

// flavor is what sets MySQL and MariaDB apart once they run.
type flavor struct {
	name           string
	plugin         string // a pom in integration/jars
	connectorClass string
	showPosition   string // a statement whose row begins with the binlog's file and position
}

// BinlogServer is a MySQL or MariaDB server that logs rows in its binlog. Its user root has no password.
type BinlogServer struct {
	Addr *net.TCPAddr

	flavor  flavor
	client  string
	env     []string
	process *Process
}

// startBinlogServer adds the options that both flavors share to server, and returns once that takes queries.
func (s *Stack) startBinlogServer(ctx context.Context, flavor flavor, server *exec.Cmd, client string) (*BinlogServer, error) {
	addrs, err := FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	server.Args = append(server.Args,
		"--port="+strconv.Itoa(addrs[0].Port),
		"--bind-address=127.0.0.1",
		"--socket=server.sock", // in the data folder, whose full path may be too long for a socket
		"--server-id=1",
		"--log-bin=binlog",
		"--binlog-format=ROW",
		"--character-set-server=utf8mb4",
		"--default-time-zone=+00:00",
	)
	process, err := s.Start(flavor.name, server)
	if err != nil {
		return nil, err
	}
	b := &BinlogServer{Addr: addrs[0], flavor: flavor, client: client, env: server.Env, process: process}
	return b, process.Await(ctx, flavor.name+" to start", func(ctx context.Context) error {
		_, err := b.Run(ctx, "SELECT 1")
		return err
	})
}

// Run runs statements in one session, up to the first that fails. It returns a line for each row,
// with tabs between the values.
func (b *BinlogServer) Run(ctx context.Context, statements string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, b.client, "--no-defaults", "--protocol=tcp", "--host=127.0.0.1", "--port="+strconv.Itoa(b.Addr.Port),
		"--user=root", "--password=", "--default-character-set=utf8mb4", "--batch", "--raw", "--skip-column-names")
	var complaints bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = b.env, strings.NewReader(statements), &complaints
	rows, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", b.flavor.name, err, &complaints)
	}
	return rows, nil
}

// Stop ends the server before its stack does.
func (b *BinlogServer) Stop() {
	b.process.Kill()
}

// BinlogConnector streams one database of source, as JSON with the schema envelope, into topics
// named <name>.<database>.<table>. The server tells its replicas apart by replicaID, which must not be 1.
func BinlogConnector(kafka *Kafka, source *BinlogServer, name, database string, replicaID, partitions int) Connector {
	return Connector{Name: name, plugin: source.flavor.plugin, Config: map[string]string{
		"connector.class":       source.flavor.connectorClass,
		"database.hostname":     source.Addr.IP.String(),
		"database.port":         strconv.Itoa(source.Addr.Port),
		"database.user":         "root",
		"database.password":     "",
		"database.server.id":    strconv.Itoa(replicaID),
		"database.include.list": database,
		"topic.prefix":          name,
		"skipped.operations":    "none",
		"poll.interval.ms":      "50",

		"schema.history.internal.kafka.bootstrap.servers": kafka.Addr,
		"schema.history.internal.kafka.topic":             "history-of-" + name,

		"topic.creation.default.partitions":         strconv.Itoa(partitions),
		"topic.creation.default.replication.factor": "1",

		"key.converter":   jsonConverter,
		"value.converter": jsonConverter,
		"key.converter.replace.null.with.default":   "false",
		"value.converter.replace.null.with.default": "false",
	}}
}

// AwaitBinlogReaders returns once every connector of source has finished its snapshot and reads the binlog.
func (c *Connect) AwaitBinlogReaders(ctx context.Context, source *BinlogServer) error {
	return c.Await(ctx, "the snapshots of "+source.flavor.name+" to finish", func(ctx context.Context) error {
		readers, err := source.Run(ctx, "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump'")
		if got, want := bytes.Count(readers, []byte("\n")), len(c.connectorsOf(source.flavor.plugin)); err == nil && got < want {
			return fmt.Errorf("%d of %d connectors read the binlog", got, want)
		}
		return err
	})
}

// DrainBinlog runs marker, which must change a row for every connector of source, and returns once Kafka
// has acknowledged every change before that one. Nothing else may write meanwhile.
func (c *Connect) DrainBinlog(ctx context.Context, source *BinlogServer, marker string) error {
	status, err := source.Run(ctx, source.flavor.showPosition+"; "+marker)
	if err != nil {
		return err
	}
	var end struct {
		File string
		Pos  int64
	}
	if _, err := fmt.Sscan(string(status), &end.File, &end.Pos); err != nil {
		return fmt.Errorf("read the binlog's position from %q: %w", status, err)
	}
	return c.Await(ctx, "the "+source.flavor.name+" connectors to catch up", func(ctx context.Context) error {
		for _, connector := range c.connectorsOf(source.flavor.plugin) {
			stored, err := c.storedOffset(ctx, connector)
			if err != nil {
				return err
			}
			if stored.Snapshot != nil || stored.File != end.File || stored.Pos < end.Pos {
				return fmt.Errorf("connector %s is at %+v, short of %+v", connector.Name, stored, end)
			}
		}
		return nil
	})
}
