package snowflake

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/klauspost/compress/gzip"
	sf "github.com/snowflakedb/gosnowflake/v2"

	"tailrace/destinations"
)

// staged is a temporary table, so that it and the files in its own stage end with the session
// whatever happens. It would be the record of a mirror without a name, so it hides no table.
const staged = "__TAILRACE"

// bulkStatements are those that come before and after the turn.
type bulkStatements struct{ create, put, load, drop statement }

func newBulkStatements(file string) bulkStatements {
	return bulkStatements{
		create: plain("CREATE OR REPLACE TEMPORARY TABLE %s (VALUE VARIANT) DATA_RETENTION_TIME_IN_DAYS = 0", staged),
		put:    plain("PUT 'file://%s' @%%%s AUTO_COMPRESS = FALSE SOURCE_COMPRESSION = GZIP OVERWRITE = TRUE", file, staged),
		load:   plain("COPY INTO %s FROM @%%%[1]s FILE_FORMAT = (TYPE = JSON) ON_ERROR = ABORT_STATEMENT PURGE = TRUE", staged),
		drop:   plain("DROP TABLE IF EXISTS %s", staged),
	}
}

func (s *session) writeBulk(ctx context.Context, m merge) (applied int64, err error) {
	file, err := m.compressed()
	if err != nil {
		return 0, err
	}
	steps := newBulkStatements(rand.Text() + ".json.gz")
	if err := s.exec(ctx, steps.create); err != nil {
		return 0, err
	}
	if err := s.exec(sf.WithFilePutStream(ctx, bytes.NewReader(file)), steps.put); err != nil {
		return 0, err
	}
	loaded, err := s.run(ctx, steps.load)
	if err != nil {
		return 0, err
	}
	// A COPY that skips or misses its file succeeds.
	if len(loaded) != 1 || loaded[0]["rows_loaded"] != strconv.Itoa(len(m.rows)) {
		return 0, fmt.Errorf("%w: COPY did not load the %d rows that were uploaded", destinations.ErrTransient, len(m.rows))
	}
	if applied, err = s.transact(ctx, m.script(staged, nil, nil)); err != nil {
		return 0, err
	}
	return applied, s.exec(ctx, steps.drop)
}

// compressed is the rows, one a line.
func (m merge) compressed() ([]byte, error) {
	var file bytes.Buffer
	zip, err := gzip.NewWriterLevel(&file, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	var line []byte
	e := encoder{Staging: m.Staging}
	for i := 0; i < len(m.rows) && err == nil; i++ {
		line = append(e.appendRow(line[:0], &m.rows[i]), '\n')
		_, err = zip.Write(line)
	}
	err = errors.Join(err, zip.Close())
	return file.Bytes(), err
}
