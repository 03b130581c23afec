package applier

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"tailrace/applier/internal/preflight"
	"tailrace/applier/internal/tablewriter"
	"tailrace/config"
	"tailrace/internal/naming"
	"tailrace/internal/retry"
	"tailrace/schemaevo"
)

// consumingInterval is how often a Reload that came early looks whether Run is consuming.
const consumingInterval = 20 * time.Millisecond

// Reload takes the table options of a configuration that was loaded anew. It first waits until Run is consuming,
// or ctx ends. Each table whose options have changed goes on from its commits with the new ones. After an error,
// nothing has changed.
func (a *Applier) Reload(ctx context.Context, next config.Config) error {
	run, err := a.awaitConsuming(ctx)
	if err != nil {
		return err
	}
	tables, err := a.mirroredTables(ctx, run.clients)
	if err != nil {
		return err
	}
	if next.TableFor("").MaskKey.Reveal() != a.env.Config.TableFor("").MaskKey.Reveal() {
		return errors.New("TAILRACE_MASK_KEY_FILE holds another key than at the start, which would hash the same values differently: put the earlier key back")
	}
	if next.Routing.Enabled && !a.env.Config.Routing.Enabled {
		return errors.New("the first schema option takes a restart")
	}
	var topics, changed []string
	failures := run.tables.failures()
	for _, table := range tables {
		topics = append(topics, table.Topics...)
		isChanged := func(topic string) bool { return !reflect.DeepEqual(a.env.Config.TableFor(topic), next.TableFor(topic)) }
		if !slices.ContainsFunc(table.Topics, isChanged) {
			continue
		}
		changed = append(changed, table.Options.Name)
		if err := checkSameTable(table, next); err != nil {
			return err
		}
		// A stopped table is checked when it is resumed, by when it may have been rebuilt.
		isStopped := run.clients.requests.Requests(table.Options.Name).Paused || failures[table.Options.Name] != ""
		if isStopped {
			continue
		}
		if err := a.checkCanGoOn(ctx, run.clients, table, next); err != nil {
			return fmt.Errorf("%w; to make a change that needs a rebuild, pause table %q first", err, table.Options.Name)
		}
	}

	a.env.Config.Tables.Replace(next.Tables)
	run.tables.member.NoteOptions()
	for _, warning := range next.UnusedTableOptions(topics) {
		a.env.Log.Warn(warning)
	}
	a.env.Log.Info("the table options were read again", zap.Strings("changed", changed))
	return nil
}

func (a *Applier) awaitConsuming(ctx context.Context) (*running, error) {
	for {
		if run := a.running.Load(); run != nil {
			return run, nil
		}
		if err := retry.Sleep(ctx, consumingInterval); err != nil {
			return nil, err
		}
	}
}

func checkSameTable(table naming.TableTopics, next config.Config) error {
	options := next.TableFor(table.Topics[0])
	for _, topic := range table.Topics {
		ofTopic := next.TableFor(topic)
		if ofTopic.Name != table.Options.Name {
			return fmt.Errorf("topic %q would move from table %q to %q, which takes a restart", topic, table.Options.Name, ofTopic.Name)
		}
		if !reflect.DeepEqual(ofTopic, options) {
			return fmt.Errorf("the topics that share table %q would have different options: set them by the table's name", options.Name)
		}
	}
	return options.Check(nil)
}

// checkCanGoOn returns the error that the table would stop with under the next configuration, as far as that can be foreseen.
func (a *Applier) checkCanGoOn(ctx context.Context, clients *kafkaClients, table naming.TableTopics, next config.Config) error {
	next.Kafka.Topics = table.Topics
	next.Kafka.TopicsRegex = nil
	trial := &tablewriter.Environment{Config: &next, Destination: a.env.Destination, Decoders: a.env.Decoders, Monitor: a.env.Monitor, Log: zap.NewNop()}
	survey, err := preflight.TakeSurvey(ctx, clients.admin, &next)
	if err != nil {
		return err
	}
	if err := preflight.NewGate(trial, clients.admin, a.kafkaRetrier(), clients.requests).Check(ctx, survey); err != nil {
		return err
	}
	options := next.TableFor(table.Topics[0])
	stored, err := trial.NewWriter(options, tablewriter.BadEventPolicy{}).DescribeMain(ctx)
	if err != nil || stored.ID == "" {
		return err
	}
	return checkOptionsFit(stored, table.Options, options, next.RequiredHiddenColumns(table.Topics[0]))
}

// checkOptionsFit compares new options with the table that was written under the present ones.
func checkOptionsFit(table schemaevo.Table, present, next config.Table, requiredHidden []string) error {
	if !table.Log {
		key := slices.DeleteFunc(slices.Clone(table.Key), func(column string) bool { return column == table.SourceColumn })
		keepsKey := slices.Equal(present.Key, next.Key) || slices.Equal(key, next.Key)
		if !keepsKey {
			return fmt.Errorf("the key option of table %q would change", table.Name)
		}
		if err := next.Check(key); err != nil {
			return err
		}
	}
	if len(present.Include) > 0 {
		return nil // the table does not show which columns the source has
	}
	sourceColumns := slices.Concat(present.Exclude, present.Mask)
	for _, c := range table.Columns {
		sourceColumns = append(sourceColumns, c.Source)
	}
	for i, source := range sourceColumns {
		sourceColumns[i] = next.ColumnFor(source)
	}
	var problems []error
	for _, missing := range next.Missing(sourceColumns) {
		if missing.Hides() && slices.Contains(requiredHidden, missing.Name) {
			problems = append(problems, fmt.Errorf("the options of table %q: %s", table.Name, missing))
		}
	}
	return errors.Join(problems...)
}
