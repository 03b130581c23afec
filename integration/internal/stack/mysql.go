//go:build e2e

package stack

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

var mySQL = flavor{
	name:           "MySQL",
	plugin:         "debezium-mysql",
	connectorClass: "io.debezium.connector.mysql.MySqlConnector",
	showPosition:   "SHOW BINARY LOG STATUS",
}

// StartMySQL returns once a new, empty server takes queries.
func (s *Stack) StartMySQL(ctx context.Context) (*BinlogServer, error) {
	prefix, err := s.tool("mysql")
	if err != nil {
		return nil, err
	}
	dir, err := s.Dir("mysql")
	if err != nil {
		return nil, err
	}
	mysqld := func(args ...string) *exec.Cmd {
		common := []string{
			"--no-defaults", "--basedir=" + prefix, "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir,
			"--innodb-redo-log-capacity=8M", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF", "--sync-binlog=0",
			"--performance-schema=OFF",
		}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root")
		}
		cmd := exec.Command(filepath.Join(prefix, "bin", "mysqld"), append(common, args...)...)
		cmd.Dir = dir
		return cmd
	}
	if err := s.run(ctx, "mysqld --initialize-insecure", mysqld("--initialize-insecure")); err != nil {
		return nil, err
	}
	server := mysqld(
		"--mysqlx=OFF",                   // The X plugin would listen on every interface.
		"--sql-mode=STRICT_TRANS_TABLES", // The default mode refuses zero dates.
	)
	return s.startBinlogServer(ctx, mySQL, server, filepath.Join(prefix, "bin", "mysql"))
}
