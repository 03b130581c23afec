package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"tailrace/config"
)

const maxConnectReply = 32 << 20

// connector is an entry of Connect's list. Its configuration holds passwords, and a task's trace
// may hold rows, so neither is printed.
type connector struct {
	Info   struct{ Config connectorConfig }
	Status struct {
		Connector struct{ State string }
		Tasks     []struct{ State string }
	}
}

func (c *checker) checkConnectors(ctx context.Context, address *url.URL, topics []string) {
	connectors, err := listConnectors(ctx, address)
	if err != nil {
		c.fail("Kafka Connect", err)
		return
	}
	maps.DeleteFunc(connectors, func(_ string, found connector) bool { return found.Info.Config.database() == "" })
	if len(connectors) == 0 {
		c.warn("Kafka Connect", "has no Debezium source connector: register one, or check --connect-url")
	}
	for _, name := range slices.Sorted(maps.Keys(connectors)) {
		c.checkConnector("connector "+name, connectors[name], topics)
	}
}

func (c *checker) checkConnector(subject string, found connector, topics []string) {
	settings := found.Info.Config
	warnings := settings.losses(ourSettings{
		placeholder:        c.cfg.Decoding.Placeholder,
		keepsAbsentColumns: allKeepAbsentColumns(c.cfg, settings.ownTopics(topics)),
	})
	if state := found.state(); state != "RUNNING" {
		warnings = append(warnings, fmt.Sprintf("its state is %q, so no changes arrive: see its status in Kafka Connect", state))
	}
	c.warnAll(subject, warnings)
	if len(warnings) == 0 {
		c.ok(subject, "is running, and has no setting that is known to lose information")
	}
	for _, note := range settings.sourceLosses() {
		c.add(noted, subject, note)
	}
}

// allKeepAbsentColumns reports whether the tables of all these topics keep absent columns.
func allKeepAbsentColumns(cfg config.Config, topics []string) bool {
	if len(topics) == 0 {
		// The connector has sent nothing yet, or renames its topics. A topic without options of its own stands in.
		topics = []string{"unknown"}
	}
	return !slices.ContainsFunc(topics, func(topic string) bool { return !cfg.TableFor(topic).KeepAbsentColumns })
}

func (c connector) state() string {
	for _, task := range c.Status.Tasks {
		if task.State != "RUNNING" {
			return task.State
		}
	}
	return c.Status.Connector.State
}

// listConnectors keeps the address out of its errors. The client sends its user and password as
// basic authentication.
func listConnectors(ctx context.Context, address *url.URL) (connectors map[string]connector, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	list := address.JoinPath("connectors")
	list.RawQuery = "expand=info&expand=status"
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, list.String(), nil)
	if err == nil {
		request.Header.Set("Accept", "application/json")
		response, err = http.DefaultClient.Do(request)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be reached (%w): check --connect-url, and the network", errors.Unwrap(err))
	}
	defer response.Body.Close()
	status := response.StatusCode
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return nil, fmt.Errorf("answered HTTP %d: put a user and password that may list connectors in --connect-url", status)
	case status != http.StatusOK:
		return nil, fmt.Errorf("answered HTTP %d: check that --connect-url is the root of Connect's REST API", status)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxConnectReply)).Decode(&connectors); err != nil {
		return nil, errors.New("did not answer with connectors: check that --connect-url is the root of the REST API of Kafka Connect 2.3 or later")
	}
	return connectors, nil
}
