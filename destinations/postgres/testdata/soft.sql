CREATE TABLE pg_temp.staged0__tailrace (
  text_1 text,
  bigint_1 bigint,
  bigint_2 bigint,
  bool_1 boolean,
  bool_2 boolean,
  bool_3 boolean,
  bool_4 boolean,
  instant_1 timestamp with time zone,
  text_2 text,
  bigint_3 bigint,
  bigint_4 bigint,
  text_3 text,
  text_4 text,
  bigint_5 bigint
) ON COMMIT DELETE ROWS;
BEGIN;
SET LOCAL lock_timeout = 1000;
COPY pg_temp.staged0__tailrace (text_1, bigint_1, bigint_2, bool_1, bool_2, bool_3, bool_4, instant_1, text_2, bigint_3, bigint_4, text_3, text_4, bigint_5) FROM STDIN (FORMAT binary);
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
    text_2 COLLATE "C" AS pos_upsert,
    bigint_3 AS off_upsert,
    bigint_4 AS v0,
    text_3 AS v1,
    text_4 COLLATE "C" AS pos1,
    bigint_5 AS off1
  FROM pg_temp.staged0__tailrace
) s
LEFT JOIN "shop"."orders" t ON t."id" = s.v0
WHERE NOT s.deleted AND (s.pos1 IS NULL AND (t."note" IS NULL OR t._cdc_deleted))
AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0));
MERGE INTO "shop"."orders" t
USING (
  SELECT text_1 COLLATE "C" AS pos,
    bigint_1 AS off,
    bigint_2 AS part,
    bool_1 AS loose,
    bool_2 AS unpositioned,
    bool_3 AS deleted,
    bool_4 AS tombstone,
    instant_1 AS commit_ts,
    text_2 COLLATE "C" AS pos_upsert,
    bigint_3 AS off_upsert,
    bigint_4 AS v0,
    text_3 AS v1,
    text_4 COLLATE "C" AS pos1,
    bigint_5 AS off1
  FROM pg_temp.staged0__tailrace
) s
ON t."id" = s.v0
WHEN MATCHED AND (s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) AND NOT (s.tombstone AND COALESCE(t._cdc_deleted, FALSE)) THEN UPDATE SET
  "note" = CASE WHEN (s.pos1 > COALESCE(t._cdc_position, '') OR s.pos1 = t._cdc_position AND s.off1 > t._cdc_offset OR (s.pos1 = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off1 > t._cdc_offset OR s.off1 IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) THEN s.v1 WHEN COALESCE(t._cdc_deleted, FALSE) AND (NOT s.deleted OR (s.pos_upsert > COALESCE(t._cdc_position, '') OR s.pos_upsert = t._cdc_position AND s.off_upsert > t._cdc_offset OR (s.pos_upsert = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off_upsert > t._cdc_offset OR s.off_upsert IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0))) THEN NULL ELSE t."note" END,
  _cdc_position = GREATEST(s.pos, COALESCE(t._cdc_position, '')),
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = (s.loose OR s.pos < COALESCE(t._cdc_position, '')),
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = statement_timestamp(),
  _cdc_deleted = s.deleted
WHEN NOT MATCHED THEN INSERT ("id", "note", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at, _cdc_deleted) VALUES (
  s.v0,
  s.v1,
  s.pos,
  s.part,
  s.off,
  s.loose,
  s.commit_ts,
  statement_timestamp(),
  s.deleted
);
COMMIT;
