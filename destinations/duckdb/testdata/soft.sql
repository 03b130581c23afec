CREATE TABLE main."orders" (
  "id" BIGINT,
  "Order ""Total""" DECIMAL(10,2),
  "placed" TIMESTAMP WITH TIME ZONE,
  "body" JSON,
  _cdc_position VARCHAR,
  _cdc_partition BIGINT,
  _cdc_offset BIGINT,
  _cdc_loose BOOLEAN DEFAULT false,
  _cdc_commit_ts TIMESTAMP WITH TIME ZONE,
  _cdc_written_at TIMESTAMP WITH TIME ZONE,
  _cdc_deleted BOOLEAN DEFAULT false
);

CREATE TEMP TABLE staged__tailrace (pos VARCHAR, off BIGINT, part BIGINT, loose BIGINT, unpositioned BIGINT, deleted BIGINT, tombstone BIGINT, commit_ts BIGINT, pos_upsert VARCHAR, off_upsert BIGINT, v0 BIGINT, v1 VARCHAR, v2 BIGINT, v3 VARCHAR, pos3 VARCHAR, off3 BIGINT);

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
    CAST(pos_upsert AS VARCHAR) AS pos_upsert,
    CAST(off_upsert AS BIGINT) AS off_upsert,
    CAST(v0 AS BIGINT) AS v0,
    CAST(v1 AS DECIMAL(10,2)) AS v1,
    CASE v2 WHEN 9223372036854775807 THEN 'infinity' WHEN -9223372036854775807 THEN '-infinity' ELSE make_timestamptz(v2) END AS v2,
    CAST(v3 AS JSON) AS v3,
    CAST(pos3 AS VARCHAR) AS pos3,
    CAST(off3 AS BIGINT) AS off3
  FROM temp.staged__tailrace WHERE rowid >= 0
), joined AS (
  SELECT s.*,
    t."id" IS NOT NULL AS stored,
    t._cdc_position AS old_position,
    t._cdc_partition AS old_partition,
    t._cdc_offset AS old_offset,
    t._cdc_loose AS old_loose,
    coalesce(t._cdc_deleted, false) AS was_deleted,
    false AS remembered,
    t."body" AS old3
  FROM typed s
  LEFT JOIN main."orders" t ON t."id" = s.v0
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
  s.deleted AS _cdc_deleted,
  s.v0 AS v0,
  s.v1 AS v1,
  s.v2 AS v2,
  CASE WHEN (s.pos3 > COALESCE(s.old_position, '') OR s.pos3 = s.old_position AND s.off3 > s.old_offset OR (s.pos3 = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off3 > s.old_offset OR s.off3 IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN s.v3 WHEN s.was_deleted AND (NOT s.deleted OR (s.pos_upsert > COALESCE(s.old_position, '') OR s.pos_upsert = s.old_position AND s.off_upsert > s.old_offset OR (s.pos_upsert = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off_upsert > s.old_offset OR s.off_upsert IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0))) THEN NULL ELSE s.old3 END AS v3,
  NOT s.deleted AND (false OR s.pos3 IS NULL AND (s.old3 IS NULL OR s.was_deleted)) AS incomplete
FROM joined s
WHERE (s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) AND NOT (s.tombstone AND s.was_deleted);

DELETE FROM main."orders" t USING temp.winners__tailrace w WHERE w.stored AND t."id" = w.v0;

INSERT INTO main."orders" ("id", "Order ""Total""", "placed", "body", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at, _cdc_deleted)
SELECT w.v0, w.v1, w.v2, w.v3, w._cdc_position, w._cdc_partition, w._cdc_offset, w._cdc_loose, w._cdc_commit_ts, w._cdc_written_at, w._cdc_deleted
FROM temp.winners__tailrace w WHERE true;
