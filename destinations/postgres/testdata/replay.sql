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
  bool_5 boolean,
  bigint_4 bigint,
  float_1 double precision,
  text_3 text,
  text_4 text,
  bytes_1 bytea,
  date_1 date,
  time_1 time without time zone,
  timestamp_1 timestamp without time zone,
  instant_2 timestamp with time zone,
  text_5 text,
  text_6 text,
  bigint_5 bigint
) ON COMMIT DELETE ROWS;
BEGIN;
SET LOCAL lock_timeout = 1000;
COPY pg_temp.staged0__tailrace (text_1, bigint_1, bigint_2, bool_1, bool_2, bool_3, bool_4, instant_1, bigint_3, text_2, bool_5, bigint_4, float_1, text_3, text_4, bytes_1, date_1, time_1, timestamp_1, instant_2, text_5, text_6, bigint_5) FROM STDIN (FORMAT binary);
SELECT pg_advisory_xact_lock(5610851268679089348);
LOCK TABLE "shop"."orders" IN ROW EXCLUSIVE MODE;
DO 'BEGIN
IF NOT EXISTS (SELECT FROM "shop"."orders__tailrace" WHERE id = ''TABLEID'' AND revision = 1)
  OR NOT ARRAY(SELECT attname || '' '' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = CAST(''"shop"."orders"'' AS regclass))
    @> ARRAY[''id bigint'', ''note text'', ''a "boolean" boolean'', ''a "integer" bigint'', ''a "float" double precision'', ''a "decimal" numeric'', ''a "text" text'', ''a "bytes" bytea'', ''a "date" date'', ''a "time" time without time zone'', ''a "timestamp" timestamp without time zone'', ''a "instant" timestamp with time zone'', ''a "json" jsonb'']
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
    bool_5 AS v2,
    bigint_4 AS v3,
    float_1 AS v4,
    CAST(text_3 AS numeric) AS v5,
    text_4 AS v6,
    bytes_1 AS v7,
    date_1 AS v8,
    time_1 AS v9,
    timestamp_1 AS v10,
    instant_2 AS v11,
    CAST(text_5 AS jsonb) AS v12,
    text_6 COLLATE "C" AS pos12,
    bigint_5 AS off12
  FROM pg_temp.staged0__tailrace
) s
LEFT JOIN "shop"."orders" t ON t."id" = s.v0
LEFT JOIN "shop"."orders__deletes" d ON d."id" = s.v0
WHERE NOT s.deleted AND (s.pos12 IS NULL AND (t."a ""json""" IS NULL))
AND CASE WHEN t."id" IS NOT NULL THEN ((s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) AND NOT COALESCE(s.part = t._cdc_partition AND s.off < t._cdc_offset, FALSE)) ELSE ((s.pos > COALESCE(d._cdc_position, '') OR s.pos = d._cdc_position AND s.off > d._cdc_offset OR (s.pos = d._cdc_position OR s.unpositioned OR d._cdc_loose) AND (s.part = d._cdc_partition AND s.off > d._cdc_offset OR s.off IS NOT NULL AND s.part <> d._cdc_partition AND LEAST(s.part, d._cdc_partition) < 0)) AND NOT COALESCE(s.part = d._cdc_partition AND s.off < d._cdc_offset, FALSE)) END;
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
    bool_5 AS v2,
    bigint_4 AS v3,
    float_1 AS v4,
    CAST(text_3 AS numeric) AS v5,
    text_4 AS v6,
    bytes_1 AS v7,
    date_1 AS v8,
    time_1 AS v9,
    timestamp_1 AS v10,
    instant_2 AS v11,
    CAST(text_5 AS jsonb) AS v12,
    text_6 COLLATE "C" AS pos12,
    bigint_5 AS off12
  FROM pg_temp.staged0__tailrace
) b
LEFT JOIN "shop"."orders__deletes" o ON o."id" = b.v0
) s
ON t."id" = s.v0
WHEN MATCHED AND s.deleted AND ((s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) AND NOT COALESCE(s.part = t._cdc_partition AND s.off < t._cdc_offset, FALSE)) THEN DELETE
WHEN MATCHED AND NOT s.deleted AND ((s.pos > COALESCE(t._cdc_position, '') OR s.pos = t._cdc_position AND s.off > t._cdc_offset OR (s.pos = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off > t._cdc_offset OR s.off IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) AND NOT COALESCE(s.part = t._cdc_partition AND s.off < t._cdc_offset, FALSE)) THEN UPDATE SET
  "note" = s.v1,
  "a ""boolean""" = s.v2,
  "a ""integer""" = s.v3,
  "a ""float""" = s.v4,
  "a ""decimal""" = s.v5,
  "a ""text""" = s.v6,
  "a ""bytes""" = s.v7,
  "a ""date""" = s.v8,
  "a ""time""" = s.v9,
  "a ""timestamp""" = s.v10,
  "a ""instant""" = s.v11,
  "a ""json""" = CASE WHEN ((s.pos12 > COALESCE(t._cdc_position, '') OR s.pos12 = t._cdc_position AND s.off12 > t._cdc_offset OR (s.pos12 = t._cdc_position OR s.unpositioned OR t._cdc_loose) AND (s.part = t._cdc_partition AND s.off12 > t._cdc_offset OR s.off12 IS NOT NULL AND s.part <> t._cdc_partition AND LEAST(s.part, t._cdc_partition) < 0)) AND NOT COALESCE(s.part = t._cdc_partition AND s.off12 < t._cdc_offset, FALSE)) THEN s.v12 ELSE t."a ""json""" END,
  _cdc_position = GREATEST(s.pos, COALESCE(t._cdc_position, '')),
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = (s.loose OR s.pos < COALESCE(t._cdc_position, '')),
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = statement_timestamp()
WHEN NOT MATCHED AND NOT s.deleted AND ((s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) AND NOT COALESCE(s.part = s.old_partition AND s.off < s.old_offset, FALSE)) THEN INSERT ("id", "note", "a ""boolean""", "a ""integer""", "a ""float""", "a ""decimal""", "a ""text""", "a ""bytes""", "a ""date""", "a ""time""", "a ""timestamp""", "a ""instant""", "a ""json""", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at) VALUES (
  s.v0,
  s.v1,
  s.v2,
  s.v3,
  s.v4,
  s.v5,
  s.v6,
  s.v7,
  s.v8,
  s.v9,
  s.v10,
  s.v11,
  CASE WHEN ((s.pos12 > COALESCE(s.old_position, '') OR s.pos12 = s.old_position AND s.off12 > s.old_offset OR (s.pos12 = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off12 > s.old_offset OR s.off12 IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) AND NOT COALESCE(s.part = s.old_partition AND s.off12 < s.old_offset, FALSE)) THEN s.v12 ELSE NULL END,
  GREATEST(s.pos, COALESCE(s.old_position, '')),
  s.part,
  s.off,
  (s.loose OR s.pos < COALESCE(s.old_position, '')),
  s.commit_ts,
  statement_timestamp()
);
COMMIT;
