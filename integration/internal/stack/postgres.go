//go:build e2e

package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Postgres is a PostgreSQL server that allows logical replication.
// Its user and its database are both named postgres, and it asks for no password.
type Postgres struct {
	Addr *net.TCPAddr
	Pool *pgxpool.Pool

	process *Process
}

// StartPostgres returns once a new, empty server takes queries.
func (s *Stack) StartPostgres(ctx context.Context) (*Postgres, error) {
	prefix, err := s.tool("postgres")
	if err != nil {
		return nil, err
	}
	dir, err := s.Dir("postgres")
	if err != nil {
		return nil, err
	}
	owner, err := giveToUnprivilegedUser(dir)
	if err != nil {
		return nil, err
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(prefix, "bin", program), append([]string{"-D", filepath.Join(dir, "data")}, args...)...)
		cmd.Dir = dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		return cmd
	}

	err = s.run(ctx, "initdb", command("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"))
	if owner != nil && errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: PostgreSQL refuses to run as root, and user nobody cannot reach %s; "+
			"move the checkout, or install Debian's postgresql and run `make clean`", err, prefix)
	}
	if err != nil {
		return nil, err
	}

	addrs, err := FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	// On SIGQUIT the server takes its children and shared memory with it. On SIGKILL it cannot.
	process, err := s.start("postgres", command("postgres",
		"-p", strconv.Itoa(addrs[0].Port),
		"--listen_addresses=127.0.0.1",
		"--unix_socket_directories=",
		"--wal_level=logical",
		"--max_wal_senders=20",
		"--max_replication_slots=20",
		"--fsync=off",
		"--timezone=UTC",
		"--deadlock_timeout=50ms",
		"--log_min_messages=fatal",
	), syscall.SIGQUIT)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.New(ctx, fmt.Sprintf("postgres://postgres@%s/postgres?sslmode=disable&pool_max_conns=10", addrs[0]))
	if err != nil {
		return nil, err
	}
	postgres := &Postgres{Addr: addrs[0], Pool: pool, process: process}
	if err := process.Await(ctx, "PostgreSQL to start", pool.Ping); err != nil {
		postgres.Stop()
		return nil, err
	}
	return postgres, nil
}

// Stop ends the server before its stack does.
func (p *Postgres) Stop() {
	p.process.Kill()
	p.Pool.Close()
}

// giveToUnprivilegedUser returns the user that now owns dir, or nil if the caller is not root.
func giveToUnprivilegedUser(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL refuses to run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}
