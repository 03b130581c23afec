package bigquery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"
	rest "google.golang.org/api/bigquery/v2"

	"tailrace/destinations"
	"tailrace/destinations/internal/readonly"
)

var tablePermissions = []string{"bigquery.tables.get", "bigquery.tables.getData", "bigquery.tables.update", "bigquery.tables.updateData"}

// viewPermissions let Tailrace keep the live view up to date.
var viewPermissions = []string{"bigquery.tables.get", "bigquery.tables.update"}

// Probe has BigQuery validate a CREATE TABLE, which needs the permissions to run jobs and create tables.
func (d *destination) Probe(ctx context.Context) (warnings []string, err error) {
	create := d.createTable("tailrace_check_"+rand.Text(), bookkeeping(false), nil)
	request := &rest.QueryRequest{Query: create.sql, DryRun: true, UseLegacySql: new(false), Location: d.cfg.Location}
	var problems []error
	if _, err := d.jobs.Query(d.project, request).Context(ctx).Do(); err != nil {
		problems = append(problems, fmt.Errorf("a dry run of CREATE TABLE failed: %w", classify(err, false)))
		if _, answered := failureOf(err); !answered {
			return nil, problems[0]
		}
	}
	dataset, err := d.client.Dataset(d.name).Metadata(ctx)
	if err != nil {
		return []string{fmt.Sprintf("the dataset's defaults for expiry and collation cannot be read: %v", classify(err, false))}, errors.Join(problems...)
	}
	return nil, errors.Join(append(problems, datasetProblems(dataset)...)...)
}

func datasetProblems(dataset *bigquery.DatasetMetadata) (problems []error) {
	if dataset.DefaultTableExpiration > 0 {
		problems = append(problems, fmt.Errorf("new tables of the dataset expire after %s, and mirrors would too: set its default_table_expiration_days to NULL",
			dataset.DefaultTableExpiration))
	}
	if dataset.DefaultCollation != "" {
		problems = append(problems, fmt.Errorf("the dataset has default collation %q, under which different keys are equal: set its default_collation to ''",
			dataset.DefaultCollation))
	}
	return problems
}

func (d *destination) ProbeTable(ctx context.Context, table string) (warnings []string, err error) {
	if err := d.checkName(table); err != nil {
		return nil, err
	}
	mirror, err := d.getTable(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := d.locate(ctx, table, mirror); err != nil {
		return nil, err
	}
	names, err := d.ownTables(ctx, table)
	if err != nil {
		return nil, err
	}
	warnings, problems := d.probeDatasets(ctx, table)
	for _, name := range names {
		found, err := d.getTable(ctx, name)
		if err != nil {
			return warnings, err
		}
		if found == nil {
			continue
		}
		needed := tablePermissions
		if found.Type == bigquery.ViewTable {
			needed = viewPermissions
		}
		granted, err := d.tableAt(name).IAM().TestPermissions(ctx, needed)
		lacking := slices.DeleteFunc(slices.Clone(needed), func(p string) bool { return slices.Contains(granted, p) })
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("the permissions on %q cannot be tested: %v", name, classify(err, false)))
		} else if len(lacking) > 0 {
			problems = append(problems, fmt.Errorf("%q needs %s: grant roles/bigquery.dataEditor on the dataset", d.shown(name), strings.Join(lacking, ", ")))
		}
	}
	if err := d.checkTakesDML(ctx, table); err != nil {
		problems = append(problems, err)
	}
	if len(problems) > 0 {
		return warnings, errors.Join(problems...)
	}
	row, err := d.readFence(ctx, table)
	if row.fence.renaming != "" {
		err = readonly.HalfRenamed(table)
	}
	return warnings, err
}

// ownTables names the mirror and what Tailrace keeps beside it. Unless the table has been streamed,
// anything with the name of its changes table or its live view is the user's.
func (d *destination) ownTables(ctx context.Context, table string) ([]string, error) {
	names := []string{table, table + destinations.DeletesSuffix, table + destinations.MetadataSuffix}
	changes, err := d.getTable(ctx, table+destinations.ChangesSuffix)
	if isChangesTable(changes) {
		names = append(names, table+destinations.ChangesSuffix, table+destinations.LiveSuffix)
	}
	return names, err
}
