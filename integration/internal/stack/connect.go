//go:build e2e

package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// workerPatience is long because a worker needs much CPU time to start, and the machine may be busy.
	workerPatience = 5 * time.Minute
	// getTimeout keeps one unanswered request from using up the whole of a wait.
	getTimeout = 20 * time.Second
)

// Connector is the configuration of a source connector.
type Connector struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`

	plugin string // a pom in integration/jars
}

// Connect is a standalone Kafka Connect worker. Its offsets outlive a Kill.
type Connect struct {
	stack      *Stack
	dir        string
	broker     string
	connectors []Connector

	restURL string
	process *Process
}

// StartConnect returns once every connector's task runs.
func (s *Stack) StartConnect(ctx context.Context, kafka *Kafka, connectors ...Connector) (*Connect, error) {
	dir, err := s.Dir("connect")
	if err != nil {
		return nil, err
	}
	connect := &Connect{stack: s, dir: dir, broker: kafka.Addr, connectors: connectors}
	if err := connect.Start(ctx); err != nil {
		return nil, err
	}
	return connect, nil
}

// Start runs the worker again after a Kill.
func (c *Connect) Start(ctx context.Context) error {
	addrs, err := FreeAddrs(1)
	if err != nil {
		return err
	}
	c.restURL = "http://" + addrs[0].String()
	files, err := c.writeConfigFiles()
	if err != nil {
		return err
	}
	cmd, err := c.stack.java(c.dir, "org.apache.kafka.connect.cli.ConnectStandalone", files...)
	if err != nil {
		return err
	}
	if c.process, err = c.stack.Start("connect", cmd); err != nil {
		return err
	}
	return c.process.AwaitWithin(ctx, workerPatience, "the connectors to start", c.checkTasksRun)
}

// Kill sends SIGKILL, so whatever was produced since offsets were last stored is sent again.
func (c *Connect) Kill() {
	c.process.Kill()
}

// URL is that of the REST API. It changes with each Start.
func (c *Connect) URL() string { return c.restURL }

func (c *Connect) offsetsFile() string { return filepath.Join(c.dir, "offsets") }

// OffsetsOnDisk returns what the worker would start from, which is empty before it has stored any.
func (c *Connect) OffsetsOnDisk() (string, error) {
	stored, err := os.ReadFile(c.offsetsFile())
	if os.IsNotExist(err) {
		return "", nil
	}
	return string(stored), err
}

// Await polls until check returns nil. It gives up early if a connector fails.
func (c *Connect) Await(ctx context.Context, goal string, check func(context.Context) error) error {
	return c.process.Await(ctx, goal, func(ctx context.Context) error {
		if err := c.checkTasksRun(ctx); err != nil {
			return err
		}
		return check(ctx)
	})
}

// writeConfigFiles returns the worker's file and then each connector's.
func (c *Connect) writeConfigFiles() ([]string, error) {
	files := []string{filepath.Join(c.dir, "worker.properties")}
	for _, connector := range c.connectors {
		config, err := json.Marshal(connector)
		if err != nil {
			return nil, err
		}
		file := filepath.Join(c.dir, connector.Name+".json")
		if err := os.WriteFile(file, config, 0o600); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	plugins, err := c.linkPlugins()
	if err != nil {
		return nil, err
	}
	return files, writeProperties(files[0], map[string]string{
		"bootstrap.servers":            c.broker,
		"listeners":                    c.restURL,
		"rest.advertised.host.name":    "127.0.0.1",
		"key.converter":                jsonConverter,
		"value.converter":              jsonConverter,
		"offset.storage.file.filename": c.offsetsFile(),
		"offset.flush.interval.ms":     "5000",
		"plugin.path":                  plugins,
		"plugin.discovery":             "service_load", // Scanning every jar takes seconds.
	})
}

// linkPlugins returns a folder that holds only the plugins in use, a subfolder each.
func (c *Connect) linkPlugins() (string, error) {
	plugins, err := c.stack.Dir("plugins")
	if err != nil {
		return "", err
	}
	for _, connector := range c.connectors {
		jars, err := c.stack.tool("jars/" + connector.plugin)
		if err != nil {
			return "", err
		}
		if err := os.Symlink(jars, filepath.Join(plugins, connector.plugin)); err != nil && !os.IsExist(err) {
			return "", err
		}
	}
	return plugins, nil
}

func (c *Connect) checkTasksRun(ctx context.Context) error {
	for _, connector := range c.connectors {
		var status struct {
			Tasks []struct{ State, Trace string }
		}
		if err := c.get(ctx, &status, "connectors", connector.Name, "status"); err != nil {
			return err
		}
		switch {
		case len(status.Tasks) == 0:
			return fmt.Errorf("connector %s has no task", connector.Name)
		case status.Tasks[0].State == "FAILED":
			return fmt.Errorf("connector %s %w: %s", connector.Name, errHopeless, status.Tasks[0].Trace)
		case status.Tasks[0].State != "RUNNING":
			return fmt.Errorf("connector %s is %s", connector.Name, status.Tasks[0].State)
		}
	}
	return nil
}

// Stop ends a connector's task, and keeps its settings and offsets.
func (c *Connect) Stop(ctx context.Context, connector string) error {
	return c.request(ctx, http.MethodPut, nil, "connectors", connector, "stop")
}

// StartAfresh resumes a stopped connector without its offsets, so that it takes its initial snapshot again.
func (c *Connect) StartAfresh(ctx context.Context, connector string) error {
	// Connect refuses this until the connector has stopped.
	err := c.process.Await(ctx, "the offsets to be deleted", func(ctx context.Context) error {
		return c.request(ctx, http.MethodDelete, nil, "connectors", connector, "offsets")
	})
	if err != nil {
		return err
	}
	return c.request(ctx, http.MethodPut, nil, "connectors", connector, "resume")
}

func (c *Connect) get(ctx context.Context, answer any, path ...string) error {
	ctx, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	return c.request(ctx, http.MethodGet, answer, path...)
}

// request decodes the response into answer, unless that is nil.
func (c *Connect) request(ctx context.Context, method string, answer any, path ...string) error {
	url := c.restURL + "/" + strings.Join(path, "/")
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	if answer == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
