package applier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/zap"

	"tailrace/applier/internal/control"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/internal/kafkaconn"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
)

const (
	// reportsTimeout leaves an owner time to hear of a request and to end a write that hangs.
	reportsTimeout  = 25 * time.Second
	reportsInterval = 100 * time.Millisecond
)

var (
	// ErrRefused marks a request about a table that cannot be carried out as things stand.
	ErrRefused = control.ErrRefused
	// ErrNoAction says that a TableRequest names no action that there is, or one that has no dry run.
	ErrNoAction = errors.New("no such action")

	errNotConsuming = errors.New("this instance is not consuming yet, or no longer: try again, or ask another")
)

// TableRequest is an operator's request about one table, for the whole group.
type TableRequest struct {
	Table string
	// Action is pause, resume, merge, prune or rebuild.
	Action string
	// DryRun has prune and rebuild only say what they would do.
	DryRun bool
}

// TableOutcome says in words what became of a TableRequest.
type TableOutcome struct {
	Table    string   `json:"table"`
	Action   string   `json:"action"`
	Message  string   `json:"message"`
	Warnings []string `json:"warnings,omitempty"`
}

// running is what requests need of a Run that is consuming.
type running struct {
	clients *kafkaClients
	tables  tableWatcher
}

// Control carries out the request while Run is consuming. docs/operations.md explains the actions.
func (a *Applier) Control(ctx context.Context, request TableRequest) (TableOutcome, error) {
	hasDryRun := request.Action == "prune" || request.Action == "rebuild"
	if !hasDryRun && !slices.Contains([]string{"pause", "resume", "merge"}, request.Action) {
		return TableOutcome{}, fmt.Errorf("%w: use pause, resume, merge, prune or rebuild", ErrNoAction)
	}
	if request.DryRun && !hasDryRun {
		return TableOutcome{}, fmt.Errorf("%w: only prune and rebuild have a dry run", ErrNoAction)
	}
	run := a.running.Load()
	if run == nil {
		return TableOutcome{}, errNotConsuming
	}
	table, err := a.findTable(ctx, run.clients, request.Table)
	if err != nil {
		return TableOutcome{}, err
	}

	outcome := TableOutcome{Table: table.Options.Name, Action: request.Action}
	switch request.Action {
	case "pause", "resume":
		outcome.Message, err = a.setPaused(ctx, run, table, request.Action == "pause")
	case "merge":
		outcome.Message, err = a.mergeTable(ctx, table.Options)
	case "prune":
		outcome.Message, err = a.pruneUnlessRebuilding(ctx, run.clients, table, request.DryRun)
	case "rebuild":
		outcome.Message, outcome.Warnings, err = a.rebuildTable(ctx, run, table, request.DryRun)
	}
	if err == nil && !request.DryRun {
		a.env.Log.Info("carried out an operator's request", zap.String("table", outcome.Table), zap.String("action", request.Action))
	}
	return outcome, err
}

// mirroredTables returns the tables of all chosen topics that exist, whichever instance writes them.
func (a *Applier) mirroredTables(ctx context.Context, clients *kafkaClients) ([]naming.TableTopics, error) {
	cfg := a.env.Config
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	listed, err := kadm.NewClient(clients.admin).ListTopics(ctx, cfg.Kafka.Topics...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kafkaconn.ReachingBrokers(cfg.Kafka), err)
	}
	topics := slices.DeleteFunc(listed.Names(), func(topic string) bool { return !cfg.Subscribes(topic) || listed[topic].Err != nil })
	return naming.GroupByTable(*cfg, topics), nil
}

// findTable also learns the latest requests.
func (a *Applier) findTable(ctx context.Context, clients *kafkaClients, name string) (naming.TableTopics, error) {
	tables, err := a.mirroredTables(ctx, clients)
	if err != nil {
		return naming.TableTopics{}, err
	}
	table, err := tableNamed(tables, name)
	if err != nil {
		return naming.TableTopics{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaconn.AttemptTimeout)
	defer cancel()
	return table, clients.requests.Sync(ctx)
}

func tableNamed(tables []naming.TableTopics, name string) (naming.TableTopics, error) {
	at := slices.IndexFunc(tables, func(t naming.TableTopics) bool { return t.Ref == naming.RefOf(name) })
	if at < 0 {
		return naming.TableTopics{}, fmt.Errorf("%w: none of the group's topics feeds %.200q; `tailrace table list` has the names", ErrNoTable, name)
	}
	return tables[at], nil
}

func (a *Applier) setPaused(ctx context.Context, run *running, table naming.TableTopics, paused bool) (message string, err error) {
	ctx, cancel := context.WithTimeout(ctx, reportsTimeout)
	defer cancel()
	name := table.Options.Name
	if err := run.clients.requests.SetPaused(ctx, name, paused); err != nil {
		return "", err
	}
	confirmed, err := awaitReports(ctx, run, table)
	switch {
	case err != nil:
		return "", err
	case !confirmed:
		return "", fmt.Errorf("the request is stored, but not every instance that writes table %q has carried it out yet: see `tailrace table list`", name)
	case paused:
		return fmt.Sprintf("Table %q is paused. Its events wait in Kafka, for as long as the topic keeps them.", name), nil
	}
	return fmt.Sprintf("Table %q is resumed.", name), nil
}

// awaitReports reports whether the owners of all the table's partitions have carried out its latest request
// before ctx ends. It returns an error if the table has failed at that.
func awaitReports(ctx context.Context, run *running, table naming.TableTopics) (confirmed bool, err error) {
	store := run.clients.requests
	serial := store.Requests(table.Options.Name).Serial
	topics, err := kadm.NewClient(run.clients.admin).ListTopics(ctx, table.Topics...)
	for err == nil {
		confirmed = true
		reports := store.Reports()
		for _, partition := range topics.TopicsList() {
			for _, number := range partition.Partitions {
				report := reports[kafkaconn.TopicPartition{Topic: partition.Topic, Partition: number}]
				if report.Serial >= serial && report.Failure != "" {
					return false, fmt.Errorf("%w: table %q has failed: %s", ErrRefused, table.Options.Name, report.Failure)
				}
				confirmed = confirmed && report.Serial >= serial
			}
		}
		if confirmed {
			return true, nil
		}
		if err = run.tables.exchange(ctx); err == nil {
			err = retry.Sleep(ctx, reportsInterval)
		}
	}
	return false, nil // the request is stored, whatever kept the answer from coming
}

// mergeTable merges whatever waits, whichever instance appended it, and whether or not the table is paused.
func (a *Applier) mergeTable(ctx context.Context, options config.Table) (message string, err error) {
	writer := a.env.NewWriter(options, tablewriter.BadEventPolicy{})
	table, err := writer.DescribeMain(ctx)
	if err != nil {
		return "", err
	}
	if options.WriteMode != config.WriteStream && table.Streaming == schemaevo.NeverStreamed {
		return "", fmt.Errorf("%w: table %q is in merge mode, in which no change waits for a merge", ErrRefused, options.Name)
	}
	if err := writer.MergeAll(ctx); err != nil {
		return "", err
	}
	return fmt.Sprintf("Table %q is merged.", options.Name), nil
}

func (a *Applier) pruneUnlessRebuilding(ctx context.Context, clients *kafkaClients, table naming.TableTopics, dryRun bool) (message string, err error) {
	if clients.requests.Requests(table.Options.Name).IsRebuilding() {
		return "", fmt.Errorf("%w: table %q is being rebuilt; prune it once that has finished", ErrRefused, table.Options.Name)
	}
	return a.pruneTable(ctx, clients, table, dryRun)
}
