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
    CAST(v0 AS BIGINT) AS v0,
    CAST(v1 AS VARCHAR) AS v1
  FROM temp.staged__tailrace WHERE rowid >= 0
), joined AS (
  SELECT s.*,
    t."id" IS NOT NULL AS stored,
    CASE WHEN t."id" IS NOT NULL THEN t._cdc_position ELSE d._cdc_position END AS old_position,
    CASE WHEN t."id" IS NOT NULL THEN t._cdc_partition ELSE d._cdc_partition END AS old_partition,
    CASE WHEN t."id" IS NOT NULL THEN t._cdc_offset ELSE d._cdc_offset END AS old_offset,
    CASE WHEN t."id" IS NOT NULL THEN t._cdc_loose ELSE d._cdc_loose END AS old_loose,
    NOT (t."id" IS NOT NULL) AND d._cdc_position IS NOT NULL AS was_deleted,
    d."id" IS NOT NULL AS remembered
  FROM typed s
  LEFT JOIN main."orders" t ON t."id" = s.v0
  LEFT JOIN main."orders__deletes" d ON d."id" = s.v0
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
  NOT s.deleted AND (false) AS incomplete
FROM joined s
WHERE ((s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) AND NOT COALESCE(s.part = s.old_partition AND s.off < s.old_offset, FALSE)) AND NOT (s.tombstone AND s.was_deleted);
