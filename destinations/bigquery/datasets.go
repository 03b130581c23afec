package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cloud.google.com/go/bigquery"

	"tailrace/destinations"
	"tailrace/destinations/internal/routing"
)

// sideLabel is the mirror's mark: it names the dataset of its side tables. It is a stored format.
const sideLabel = "tailrace_side_dataset"

// tableAt is the client's handle on a mirror, or on what has its name with a suffix.
func (d *destination) tableAt(name string) *bigquery.Table {
	place := d.schemas.PlaceWithSuffix(name)
	return d.client.Dataset(place.Schema).Table(place.Table)
}

// locate finds the side tables of a mirror, which is nil if it does not exist.
func (d *destination) locate(ctx context.Context, name string, found *bigquery.TableMetadata) error {
	mirror := routing.Mirror{Name: name, Unmark: "remove its label " + sideLabel}
	if found != nil {
		mirror.Columns = catalog(found)
		mirror.Mark = found.Labels[sideLabel]
	}
	return d.schemas.Locate(mirror, func(place routing.Place) (bool, error) {
		metadata := d.client.Dataset(place.Schema).Table(place.Table + destinations.MetadataSuffix)
		found, err := d.fetchTable(ctx, metadata, bigquery.BasicMetadataView)
		return found != nil, err
	})
}

// mark has a new mirror name its side dataset, if it has one. Of instances with different settings, the first wins.
func (d *destination) mark(ctx context.Context, name string, mirror *bigquery.TableMetadata) error {
	side := d.schemas.SideOf(name)
	switch mirror.Labels[sideLabel] {
	case side:
		return nil
	case "":
		var update bigquery.TableMetadataToUpdate
		update.SetLabel(sideLabel, side)
		if err := d.patchTable(ctx, name, update, mirror.ETag); !errors.Is(err, errViewRace) {
			return err
		}
	}
	return destinations.ErrTableChanged
}

func isNotFound(err error) bool {
	f, _ := failureOf(err)
	return f.status == http.StatusNotFound
}

// createDatasets makes the datasets that a new table lacks, in the default one's location, since a
// statement cannot reach into two locations.
func (d *destination) createDatasets(ctx context.Context, table string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, name := range d.schemas.Needed(table) {
		_, err := d.client.Dataset(name).Metadata(ctx)
		if err == nil {
			continue
		}
		if !isNotFound(err) {
			return classify(err, false)
		}
		location, err := d.location(ctx)
		if err != nil {
			return err
		}
		err = d.client.Dataset(name).Create(ctx, &bigquery.DatasetMetadata{Location: location})
		if f, _ := failureOf(err); f.reason == "accessDenied" {
			return routing.CannotCreate(name, f.message, d.createDataset(name, location))
		}
		if err := classify(err, false); err != nil && !errors.Is(err, errExists) {
			return err
		}
	}
	return nil
}

func (d *destination) location(ctx context.Context) (string, error) {
	if d.cfg.Location != "" {
		return d.cfg.Location, nil
	}
	found, err := d.client.Dataset(d.name).Metadata(ctx)
	if err != nil {
		return "", classify(err, false)
	}
	return found.Location, nil
}

func (s dataset) createDataset(name, location string) string {
	return fmt.Sprintf("CREATE SCHEMA %s OPTIONS (location = %q), and grant roles/bigquery.dataEditor on it", dialect.QuoteSchema(s.schemas, name), location)
}

// probeDatasets looks at the datasets of a located table, other than the default one.
func (d *destination) probeDatasets(ctx context.Context, table string) (warnings []string, problems []error) {
	for _, name := range d.schemas.Needed(table) {
		location, err := d.location(ctx)
		if err != nil {
			return warnings, append(problems, err)
		}
		found, err := d.client.Dataset(name).Metadata(ctx)
		switch {
		case isNotFound(err):
			warnings = append(warnings, fmt.Sprintf("dataset %q is missing, and making it takes bigquery.datasets.create; without that, run %s",
				name, d.createDataset(name, location)))
		case err != nil:
			problems = append(problems, classify(err, false))
		case !strings.EqualFold(found.Location, location):
			problems = append(problems, fmt.Errorf("dataset %q is in %s, and must be in %s with the others: choose another", name, found.Location, location))
		default:
			for _, problem := range datasetProblems(found) {
				problems = append(problems, fmt.Errorf("dataset %q: %w", name, problem))
			}
		}
	}
	return warnings, problems
}
