//go:build e2e

package bigquery

import (
	"context"
	"fmt"
	"os"
	"testing"

	"go.uber.org/zap/zaptest"

	"tailrace/config"
	"tailrace/destinations"
	product "tailrace/destinations/bigquery"
	"tailrace/integration/internal/stack"
	"tailrace/internal/conformance"
	"tailrace/internal/rowoffsets"
	"tailrace/internal/stream"
	"tailrace/schemaevo"
)

const (
	tools = "../../.tools"
	bulk  = "TAILRACE_BIGQUERY_BULK_BYTES=0"
)

// Tests share the emulators, and keep apart by their datasets.
var emulators *stack.Pair[*Emulator]

func TestMain(m *testing.M) {
	os.Exit(runWithEmulator(m))
}

func runWithEmulator(m *testing.M) (code int) {
	servers, err := stack.New(tools)
	if err == nil {
		defer servers.Close()
		emulators, err = stack.StartPair(func() (*Emulator, error) { return StartEmulator(context.Background(), servers, tools) })
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	if code = m.Run(); code != 0 {
		servers.WriteLogTails(os.Stderr)
	}
	return code
}

// place is a dataset in one of the emulators.
type place struct{ url, writeURL, name string }

func (p place) appendsTo() string { return "TAILRACE_BIGQUERY_WRITE_ENDPOINT=" + p.writeURL }

func newDataset(t *testing.T) place {
	t.Helper()
	emulator := emulators.Idler(t)
	name, err := emulator.NewDataset(t.Context())
	must(t, err)
	return place{emulator.URL, emulator.WriteURL, name}
}

func open(t *testing.T, endpoint, dataset string, settings ...string) destinations.Destination {
	t.Helper()
	cfg, _, err := config.Load(append(Settings(endpoint, dataset), settings...))
	must(t, err)
	d, err := product.Open(t.Context(), cfg.BigQuery, zaptest.NewLogger(t))
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func TestConformance(t *testing.T) {
	for name, setting := range map[string]string{"small": "TAILRACE_BIGQUERY_BULK_BYTES=8MiB", "bulk": bulk} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dataset := newDataset(t)
			another := func() destinations.Destination { return open(t, dataset.url, dataset.name, setting) }
			if setting == bulk {
				conformance.RunWrites(t, inTurn(Subject(unpaced{another(), another}, 3)))
			} else {
				conformance.Run(t, inTurn(Subject(unpaced{another(), another}, 6)))
			}
		})
	}
}

func TestStreamConformance(t *testing.T) {
	t.Parallel()
	dataset := newDataset(t)
	another := func() destinations.Destination { return open(t, dataset.url, dataset.name, dataset.appendsTo()) }
	d := another()
	conformance.RunStream(t, inTurn(Subject(unpacedStreamer{unpaced{d, another}, d.(stream.Streamer)}, 3)))
}

// inTurn runs one test at a time. Together they would wait so long for the emulator that their calls time out.
func inTurn(s conformance.Subject) conformance.Subject {
	s.Paced = false
	return s
}

func TestVersionsConformance(t *testing.T) {
	t.Parallel()
	dataset := newDataset(t)
	conformance.RunVersions(t, Subject(open(t, dataset.url, dataset.name), 1), false)
}

type unpacedStreamer struct {
	unpaced
	stream.Streamer
}

// unpaced has a new instance carry out each plan, since that one has no earlier statements to wait
// after. The emulator has no rate limits, and the unit tests check the pacing on a simulated clock.
type unpaced struct {
	destinations.Destination
	another func() destinations.Destination
}

func (u unpaced) HighestOffsets(ctx context.Context, table schemaevo.Table) (rowoffsets.ByPartition, error) {
	return u.Destination.(rowoffsets.Aggregator).HighestOffsets(ctx, table)
}

func (u unpaced) Evolve(ctx context.Context, plan schemaevo.Plan) error {
	return u.another().Evolve(ctx, plan)
}
