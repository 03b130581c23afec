//go:build e2e

package integration

import (
	"strings"
	"testing"
)

// typeRun is one mirror of a table of all types.
type typeRun struct {
	prefix, outOfRange string
	// tags select the outcomes, together with outOfRange.
	tags string
}

func (c *typeCases) checkRuns(runs ...typeRun) func(*testing.T) {
	return func(t *testing.T) {
		for _, run := range runs {
			tags := append(strings.Fields(run.tags), run.outOfRange)
			t.Run(strings.Join(tags, ","), func(t *testing.T) {
				mirror := newDuckDBMirror(t, run.prefix+"extremes", "TAILRACE_OUT_OF_RANGE="+run.outOfRange)
				mirror.catchUp(t)
				c.wantMirrored(t, mirror, "extremes", tags...)
			})
		}
	}
}

func postgresTypes(t *testing.T, s *sources) scenario {
	const table = "types.extremes"
	defaults := s.streamSchema(t, "types", 1, nil)
	coarse := s.streamSchema(t, "types", 1, map[string]string{
		"time.precision.mode": "connect", "decimal.handling.mode": "double", "binary.handling.mode": "hex",
		"interval.handling.mode": "string", "hstore.handling.mode": "map",
	})
	written := s.streamSchema(t, "types", 1, map[string]string{
		"time.precision.mode": "isostring", "decimal.handling.mode": "string", "binary.handling.mode": "base64",
	})
	structured := s.streamSchema(t, "types", 1, map[string]string{"time.precision.mode": "structured"})
	cases := readTypeCases(t, "testdata/postgres_types.txt")
	s.inPostgres(t, cases.createSQL(table)+cases.insertSQL(table, 0))
	return scenario{
		change: func(t *testing.T) { s.inPostgres(t, cases.insertSQL(table, streamedIDs)) },
		check: cases.checkRuns(
			typeRun{defaults, deadLetter, "adaptive"},
			typeRun{defaults, "clamp", "adaptive"},
			typeRun{coarse, deadLetter, "connect double hex iso-interval"},
			typeRun{written, deadLetter, "isostring string base64"},
			typeRun{structured, "null", "structured"},
		),
	}
}

// binlogTypes takes the tag that selects the outcomes of source.
func binlogTypes(t *testing.T, s *sources, source *binlogSource, tag string) scenario {
	const table = "types.extremes"
	defaults := s.streamDatabase(t, source, "types", 1, nil)
	precise := s.streamDatabase(t, source, "types", 1, map[string]string{"bigint.unsigned.handling.mode": "precise"})
	propagated := s.streamDatabase(t, source, "types", 1, map[string]string{"column.propagate.source.type": ".*"})
	cases := readTypeCases(t, "testdata/binlog_types.txt")
	source.run(t, cases.createSQL(table)+cases.insertSQL(table, 0))
	return scenario{
		change: func(t *testing.T) { source.run(t, cases.insertSQL(table, streamedIDs)) },
		check: cases.checkRuns(
			typeRun{defaults, deadLetter, tag + " long"},
			typeRun{precise, "clamp", tag + " precise"},
			typeRun{propagated, deadLetter, tag + " long propagated"},
		),
	}
}
