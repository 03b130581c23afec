//go:build e2e

package stack

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

var mariaDB = flavor{
	name:           "MariaDB",
	plugin:         "debezium-mariadb",
	connectorClass: "io.debezium.connector.mariadb.MariaDbConnector",
	showPosition:   "SHOW MASTER STATUS",
}

// StartMariaDB returns once a new, empty server takes queries.
func (s *Stack) StartMariaDB(ctx context.Context) (*BinlogServer, error) {
	prefix, err := s.tool("mariadb/usr")
	if err != nil {
		return nil, err
	}
	server := filepath.Join(prefix, "sbin", "mariadbd")
	if _, err := os.Stat(server); err != nil {
		server = filepath.Join(prefix, "bin", "mariadbd")
	}
	// Unpacked packages bring the libraries that the machine lacks.
	env := append(os.Environ(), "LD_LIBRARY_PATH="+filepath.Join(s.tools, "mariadb", "libraries"))
	dir, err := s.Dir("mariadb")
	if err != nil {
		return nil, err
	}
	command := func(program string, args ...string) *exec.Cmd {
		common := []string{
			"--no-defaults", "--basedir=" + prefix, "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir,
			"--skip-name-resolve", "--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
		}
		if os.Geteuid() == 0 {
			common = append(common, "--user=root")
		}
		cmd := exec.Command(program, append(common, args...)...)
		cmd.Dir, cmd.Env = dir, env
		return cmd
	}
	install := command(filepath.Join(prefix, "bin", "mariadb-install-db"), "--auth-root-authentication-method=normal", "--skip-test-db")
	if err := s.run(ctx, "mariadb-install-db", install); err != nil {
		return nil, err
	}

	return s.startBinlogServer(ctx, mariaDB, command(server), filepath.Join(prefix, "bin", "mariadb"))
}
