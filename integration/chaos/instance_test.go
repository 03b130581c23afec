//go:build e2e

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"tailrace/integration/internal/stack"
)

const (
	binaryPath = "../../bin/tailrace"
	adminToken = "the-token-of-the-chaos-run"
)

// instance is one `tailrace run`, with a proxy of its own before the database.
type instance struct {
	*stack.Process
	proxy *proxy
	admin string
	// frozen and doomed say that the test has stopped it, or is ending it.
	frozen, doomed atomic.Bool
	// requests keeps a freeze apart from operators' requests, which the instance would carry out long after the test gave up on them.
	requests sync.RWMutex
}

func (s *site) command(database string, settings []string, args ...string) *exec.Cmd {
	cmd := exec.Command(binaryPath, args...)
	// The caller's own settings could point the test at a real warehouse.
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "TAILRACE_") })
	cmd.Env = slices.Concat(inherited, []string{
		"TAILRACE_KAFKA_BROKERS=" + kafka.Addr,
		"TAILRACE_KAFKA_GROUP=" + s.name,
		"TAILRACE_KAFKA_TOPICS=" + strings.Join(s.topics, ","),
		"TAILRACE_DESTINATION=postgres",
		"TAILRACE_POSTGRES_URL=postgres://postgres@" + database + "/postgres?sslmode=disable",
		"TAILRACE_POSTGRES_SCHEMA=" + s.name,
		"TAILRACE_ADMIN_TOKEN=" + adminToken,
	}, settings)
	return cmd
}

func (s *site) startInstance(settings ...string) (*instance, error) {
	proxy, err := startProxy()
	if err != nil {
		return nil, err
	}
	addrs, err := stack.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	in := &instance{proxy: proxy, admin: addrs[0].String()}
	settings = append(slices.Clone(settings), "TAILRACE_ADMIN_ADDR="+in.admin)
	in.Process, err = servers.Start("tailrace at "+in.admin, s.command(proxy.listener.Addr().String(), settings, "run"))
	return in, err
}

func (in *instance) kill() {
	in.doomed.Store(true)
	in.Kill()
	in.proxy.listener.Close()
}

// call asks the admin API, and decodes its answer.
func (in *instance) call(ctx context.Context, method, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+in.admin+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Prefer", "wait=1")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return json.Unmarshal(body, answer)
}

type status struct {
	BufferBytes int64 `json:"buffer_bytes"`
	BufferLimit int64 `json:"buffer_limit_bytes"`
	Tables      []struct {
		Name       string
		Partitions []struct{ Partition int32 }
	}
}

func (in *instance) status(ctx context.Context) (s status, err error) {
	err = in.call(ctx, http.MethodGet, "/v1/status", &s)
	return s, err
}

// partitions returns those that the instance believes it owns, or none if it does not answer.
func (in *instance) partitions(ctx context.Context) (owned []string) {
	s, _ := in.status(ctx)
	for _, table := range s.Tables {
		for _, p := range table.Partitions {
			owned = append(owned, fmt.Sprint(table.Name, ":", p.Partition))
		}
	}
	return owned
}
