CREATE TABLE pg_temp.staged0__tailrace (
  text_1 text,
  bigint_1 bigint,
  bigint_2 bigint,
  bool_1 boolean,
  bool_2 boolean,
  bool_3 boolean,
  bool_4 boolean,
  instant_1 timestamp with time zone,
  bigint_3 bigint,
  text_2 text,
  text_3 text,
  bigint_4 bigint
) ON COMMIT DELETE ROWS;
BEGIN;
SET LOCAL lock_timeout = 1000;
COPY pg_temp.staged0__tailrace (text_1, bigint_1, bigint_2, bool_1, bool_2, bool_3, bool_4, instant_1, bigint_3, text_2, text_3, bigint_4) FROM STDIN (FORMAT binary);
SELECT pg_advisory_xact_lock(5610851268679089348);
LOCK TABLE "shop"."orders" IN ROW EXCLUSIVE MODE;
DO 'BEGIN
IF NOT EXISTS (SELECT FROM "shop"."orders__tailrace" WHERE id = ''TABLEID'' AND revision = 1)
  OR NOT ARRAY(SELECT attname || '' '' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = CAST(''"shop"."orders"'' AS regclass))
    @> ARRAY[''id bigint'', ''note text'']
THEN RAISE ''it is not as it was described'' USING ERRCODE = ''TR001'';
END IF;
END';
SET LOCAL enable_hashjoin = off;
SET LOCAL enable_mergejoin = off;
SET LOCAL enable_seqscan = off;
SELECT count(*) FROM (
  SELECT text_1 COLLATE "C" AS pos,
    bigint_1 AS off,
    bigint_2 AS part,
    bool_1 AS loose,
    bool_2 AS unpositioned,
    bool_3 AS deleted,
    bool_4 AS tombstone,
    instant_1 AS commit_ts,
    bigint_3 AS v0,
    text_2 AS v1,
    text_3 COLLATE "C" AS pos1,
    bigint_4 AS off1
  FROM pg_temp.staged0__tailrace
) s
LEFT JOIN "shop"."orders" t ON t."id" = s.v0
LEFT JOIN "shop"."orders__deletes" d ON d."id" = s.v0
WHERE NOT s.deleted AND (s.pos1 IS NULL AND (t."note" IS NULL))
AND CASE WHEN t."id" IS NOT NULL THEN (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) ELSE (s.pos > COALESCE(d._cdc_position, '') OR s.pos = d._cdc_position AND s.off > d._cdc_offset OR (s.pos = d._cdc_position OR s.unpositioned OR d._cdc_loose) AND (s.part = d._cdc_partition AND s.off > d._cdc_offset OR s.off IS NOT NULL AND s.part <> d._cdc_partition AND LEAST(s.part, d._cdc_partition) < 0)) END;
MERGE INTO "shop"."orders__deletes" t
USING (
SELECT b.*, o._cdc_position AS old_position, o._cdc_partition AS old_partition, o._cdc_offset AS old_offset, o._cdc_loose AS old_loose, o."id" IS NOT NULL AS live
FROM (
  SELECT text_1 COLLATE "C" AS pos,
    bigint_1 AS off,
    bigint_2 AS part,
    bool_1 AS loose,
    bool_2 AS unpositioned,
    bool_3 AS deleted,
    bool_4 AS tombstone,
    instant_1 AS commit_ts,
    bigint_3 AS v0,
    text_2 AS v1,
    text_3 COLLATE "C" AS pos1,
    bigint_4 AS off1
  FROM pg_temp.staged0__tailrace
) b
LEFT JOIN "shop"."orders" o ON o."id" = b.v0
WHERE b.deleted
) s
ON t."id" = s.v0
WHEN MATCHED AND s.live AND (s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN UPDATE SET
  _cdc_position = GREATEST(s.pos, COALESCE(s.old_position, '')),
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = (s.loose OR s.pos < COALESCE(s.old_position, '')),
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = statement_timestamp()
WHEN MATCHED AND NOT s.live AND NOT s.tombstone AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN UPDATE SET
  _cdc_position = GREATEST(s.pos, COALESCE(t._cdc_position, '')),
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = (s.loose OR s.pos < COALESCE(t._cdc_position, '')),
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = statement_timestamp()
WHEN NOT MATCHED AND (s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN INSERT ("id", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at) VALUES (
  s.v0,
  GREATEST(s.pos, COALESCE(s.old_position, '')),
  s.part,
  s.off,
  (s.loose OR s.pos < COALESCE(s.old_position, '')),
  s.commit_ts,
  statement_timestamp()
);
MERGE INTO "shop"."orders" t
USING (
SELECT b.*, o._cdc_position AS old_position, o._cdc_partition AS old_partition, o._cdc_offset AS old_offset, o._cdc_loose AS old_loose
FROM (
  SELECT text_1 COLLATE "C" AS pos,
    bigint_1 AS off,
    bigint_2 AS part,
    bool_1 AS loose,
    bool_2 AS unpositioned,
    bool_3 AS deleted,
    bool_4 AS tombstone,
    instant_1 AS commit_ts,
    bigint_3 AS v0,
    text_2 AS v1,
    text_3 COLLATE "C" AS pos1,
    bigint_4 AS off1
  FROM pg_temp.staged0__tailrace WHERE bool_3
) b
LEFT JOIN "shop"."orders__deletes" o ON o."id" = b.v0
) s
ON t."id" = s.v0
WHEN MATCHED AND s.deleted AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN DELETE
WHEN MATCHED AND NOT s.deleted AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN UPDATE SET
  "note" = CASE WHEN (s.pos1 > COALESCE(t._cdc_position, '') OR s.pos1 = t._cdc_position AND s.off1 > t._cdc_offset OR (s.pos1 = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off1 > t._cdc_offset OR s.off1 IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN s.v1 ELSE t."note" END,
  _cdc_position = GREATEST(s.pos, COALESCE(t._cdc_position, '')),
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = (s.loose OR s.pos < COALESCE(t._cdc_position, '')),
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = statement_timestamp()
WHEN NOT MATCHED AND NOT s.deleted AND (s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN INSERT ("id", "note", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at) VALUES (
  s.v0,
  CASE WHEN (s.pos1 > COALESCE(s.old_position, '') OR s.pos1 = s.old_position AND s.off1 > s.old_offset OR (s.pos1 = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off1 > s.old_offset OR s.off1 IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN s.v1 ELSE NULL END,
  GREATEST(s.pos, COALESCE(s.old_position, '')),
  s.part,
  s.off,
  (s.loose OR s.pos < COALESCE(s.old_position, '')),
  s.commit_ts,
  statement_timestamp()
);
MERGE INTO "shop"."orders" t
USING (
SELECT b.*, o._cdc_position AS old_position, o._cdc_partition AS old_partition, o._cdc_offset AS old_offset, o._cdc_loose AS old_loose
FROM (
  SELECT text_1 COLLATE "C" AS pos,
    bigint_1 AS off,
    bigint_2 AS part,
    bool_1 AS loose,
    bool_2 AS unpositioned,
    bool_3 AS deleted,
    bool_4 AS tombstone,
    instant_1 AS commit_ts,
    bigint_3 AS v0,
    text_2 AS v1,
    text_3 COLLATE "C" AS pos1,
    bigint_4 AS off1
  FROM pg_temp.staged0__tailrace WHERE NOT bool_3
) b
LEFT JOIN "shop"."orders__deletes" o ON o."id" = b.v0
) s
ON t."id" = s.v0
WHEN MATCHED AND s.deleted AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN DELETE
WHEN MATCHED AND NOT s.deleted AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN UPDATE SET
  "note" = CASE WHEN (s.pos1 > COALESCE(t._cdc_position, '') OR s.pos1 = t._cdc_position AND s.off1 > t._cdc_offset OR (s.pos1 = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off1 > t._cdc_offset OR s.off1 IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN s.v1 ELSE t."note" END,
  _cdc_position = GREATEST(s.pos, COALESCE(t._cdc_position, '')),
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = (s.loose OR s.pos < COALESCE(t._cdc_position, '')),
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = statement_timestamp()
WHEN NOT MATCHED AND NOT s.deleted AND (s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN INSERT ("id", "note", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at) VALUES (
  s.v0,
  CASE WHEN (s.pos1 > COALESCE(s.old_position, '') OR s.pos1 = s.old_position AND s.off1 > s.old_offset OR (s.pos1 = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off1 > s.old_offset OR s.off1 IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) THEN s.v1 ELSE NULL END,
  GREATEST(s.pos, COALESCE(s.old_position, '')),
  s.part,
  s.off,
  (s.loose OR s.pos < COALESCE(s.old_position, '')),
  s.commit_ts,
  statement_timestamp()
);
COMMIT;
