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
    CAST(v0 AS VARCHAR) AS v0,
    CAST(v1 AS VARCHAR) AS v1,
    CAST(v2 AS VARCHAR) AS v2
  FROM temp.staged__tailrace WHERE rowid >= 0
), joined AS (
  SELECT s.*,
    t."_cdc_event_id" IS NOT NULL AS stored,
    t._cdc_position AS old_position,
    t._cdc_partition AS old_partition,
    t._cdc_offset AS old_offset,
    t._cdc_loose AS old_loose,
    false AS remembered
  FROM typed s
  LEFT JOIN main."orders" t ON t."_cdc_event_id" = s.v0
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
  NOT s.deleted AND (false) AS incomplete
FROM joined s
WHERE NOT s.stored;

INSERT INTO main."orders" ("_cdc_event_id", "_cdc_op", "note", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at)
SELECT w.v0, w.v1, w.v2, w._cdc_position, w._cdc_partition, w._cdc_offset, w._cdc_loose, w._cdc_commit_ts, w._cdc_written_at
FROM temp.winners__tailrace w WHERE NOT w.deleted;
