ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS "Order ""Total""" DECIMAL(10,2);

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS "placed" TIMESTAMP WITH TIME ZONE;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS "body" JSON;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS _cdc_position VARCHAR;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS _cdc_partition BIGINT;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS _cdc_offset BIGINT;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS _cdc_loose BOOLEAN DEFAULT false;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS _cdc_commit_ts TIMESTAMP WITH TIME ZONE;

ALTER TABLE main."orders" ADD COLUMN IF NOT EXISTS _cdc_written_at TIMESTAMP WITH TIME ZONE;

UPDATE main."orders" SET _cdc_position = NULL, _cdc_partition = NULL, _cdc_offset = NULL WHERE _cdc_position IS NOT NULL;

CREATE TABLE main."orders__deletes" (
  "ID" INTEGER,
  _cdc_position VARCHAR,
  _cdc_partition BIGINT,
  _cdc_offset BIGINT,
  _cdc_loose BOOLEAN DEFAULT false,
  _cdc_commit_ts TIMESTAMP WITH TIME ZONE,
  _cdc_written_at TIMESTAMP WITH TIME ZONE
);

CREATE TEMP TABLE staged__tailrace (pos VARCHAR, off BIGINT, part BIGINT, loose BIGINT, unpositioned BIGINT, deleted BIGINT, tombstone BIGINT, commit_ts BIGINT, v0 BIGINT, v1 VARCHAR, v2 BIGINT, v3 VARCHAR, pos3 VARCHAR, off3 BIGINT);

CREATE TEMP TABLE winners__tailrace AS
WITH typed AS (
  SELECT CAST(pos AS VARCHAR) AS pos,
    CAST(off AS BIGINT) AS off,
    CAST(part AS BIGINT) AS part,
    CAST(loose AS BOOLEAN) AS loose,
    CAST(unpositioned AS BOOLEAN) AS unpositioned,
    CAST(deleted AS BOOLEAN) AS deleted,
    CAST(tombstone AS BOOLEAN) AS tombstone,
    CASE commit_ts WHEN 9223372036854775807 THEN 'infinity' WHEN -9223372036854775807 THEN '-infinity' ELSE make_timestamptz(commit_ts) END AS commit_ts,
    CAST(v0 AS INTEGER) AS v0,
    CAST(v1 AS DECIMAL(10,2)) AS v1,
    CASE v2 WHEN 9223372036854775807 THEN 'infinity' WHEN -9223372036854775807 THEN '-infinity' ELSE make_timestamptz(v2) END AS v2,
    CAST(v3 AS JSON) AS v3,
    CAST(pos3 AS VARCHAR) AS pos3,
    CAST(off3 AS BIGINT) AS off3
  FROM temp.staged__tailrace WHERE rowid >= 0
), joined AS (
  SELECT s.*,
    t."ID" IS NOT NULL AS stored,
    CASE WHEN t."ID" IS NOT NULL THEN t._cdc_position ELSE d._cdc_position END AS old_position,
    CASE WHEN t."ID" IS NOT NULL THEN t._cdc_partition ELSE d._cdc_partition END AS old_partition,
    CASE WHEN t."ID" IS NOT NULL THEN t._cdc_offset ELSE d._cdc_offset END AS old_offset,
    CASE WHEN t."ID" IS NOT NULL THEN t._cdc_loose ELSE d._cdc_loose END AS old_loose,
    NOT (t."ID" IS NOT NULL) AND d._cdc_position IS NOT NULL AS was_deleted,
    d."ID" IS NOT NULL AS remembered,
    t."body" AS old3
  FROM typed s
  LEFT JOIN main."orders" t ON t."ID" = s.v0
  LEFT JOIN main."orders__deletes" d ON d."ID" = s.v0
)
SELECT s.stored,
  s.deleted,
  s.remembered,
  GREATEST(s.pos, COALESCE(s.old_position, '')) AS _cdc_position,
  s.part AS _cdc_partition,
  s.off AS _cdc_offset,
  (s.loose OR s.pos < COALESCE(s.old_position, '')) AS _cdc_loose,
  s.commit_ts AS _cdc_commit_ts,
  now() AS _cdc_written_at,
  s.v0 AS v0,
  s.v1 AS v1,
  s.v2 AS v2,
  CASE WHEN (s.pos3 > COALESCE(s.old_position, '') OR s.pos3 = s.old_position AND s.off3 > s.old_offset OR (s.pos3 = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off3 > s.old_offset OR s.off3 IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN s.v3 ELSE s.old3 END AS v3,
  NOT s.deleted AND (false OR s.pos3 IS NULL AND (s.old3 IS NULL OR s.was_deleted)) AS incomplete
FROM joined s
WHERE (s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) AND NOT (s.tombstone AND s.was_deleted);

DELETE FROM main."orders" t USING temp.winners__tailrace w WHERE NOT (NOT w.deleted) AND t."ID" = w.v0;

UPDATE main."orders" t SET "Order ""Total""" = w.v1, "placed" = w.v2, "body" = w.v3, _cdc_position = w._cdc_position, _cdc_partition = w._cdc_partition, _cdc_offset = w._cdc_offset, _cdc_loose = w._cdc_loose, _cdc_commit_ts = w._cdc_commit_ts, _cdc_written_at = w._cdc_written_at
FROM temp.winners__tailrace w WHERE t."ID" = w.v0;

INSERT INTO main."orders" ("ID", "Order ""Total""", "placed", "body", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at)
SELECT w.v0, w.v1, w.v2, w.v3, w._cdc_position, w._cdc_partition, w._cdc_offset, w._cdc_loose, w._cdc_commit_ts, w._cdc_written_at
FROM temp.winners__tailrace w WHERE NOT w.deleted AND NOT w.stored;

DELETE FROM main."orders__deletes" t USING temp.winners__tailrace w WHERE true AND t."ID" = w.v0;

INSERT INTO main."orders__deletes" ("ID", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at)
SELECT w.v0, w._cdc_position, w._cdc_partition, w._cdc_offset, w._cdc_loose, w._cdc_commit_ts, w._cdc_written_at
FROM temp.winners__tailrace w WHERE w.deleted;
