BEGIN TRANSACTION;
UPDATE "DB"."SHOP"."ORDERS__TAILRACE" SET TURN = ? WHERE TABLE_ID = ? AND REVISION = ?;
MERGE INTO "DB"."SHOP"."ORDERS__DELETES" t
USING (
SELECT b.*, o._cdc_position AS old_position, o._cdc_partition AS old_partition, o._cdc_offset AS old_offset, o._cdc_loose AS old_loose, o."id" IS NOT NULL AS live
FROM (
SELECT f.VALUE[0]::VARCHAR AS pos,
  f.VALUE[1]::VARCHAR::NUMBER(19,0) AS off,
  f.VALUE[2]::VARCHAR::NUMBER(19,0) AS part,
  f.VALUE[3]::VARCHAR::BOOLEAN AS loose,
  f.VALUE[4]::VARCHAR::BOOLEAN AS unpositioned,
  f.VALUE[5]::VARCHAR::BOOLEAN AS deleted,
  f.VALUE[6]::VARCHAR::BOOLEAN AS tombstone,
  f.VALUE[7]::VARCHAR::TIMESTAMP_TZ AS commit_ts,
  f.VALUE[8]::VARCHAR AS found_pos,
  f.VALUE[9]::VARCHAR::NUMBER(19,0) AS found_part,
  f.VALUE[10]::VARCHAR::NUMBER(19,0) AS found_off,
  f.VALUE[11]::VARCHAR::NUMBER(19,0) AS v0,
  f.VALUE[12]::VARCHAR AS v1
FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) f
WHERE EXISTS (SELECT 1 FROM "DB"."SHOP"."ORDERS__TAILRACE" WHERE TURN = ?)
) b
LEFT JOIN "DB"."SHOP"."ORDERS" o ON o."id" = b.v0 AND o."id" BETWEEN (?)::NUMBER(19,0) AND (?)::NUMBER(19,0)
WHERE b.deleted
) s
ON t."id" = s.v0 AND t."id" BETWEEN (?)::NUMBER(19,0) AND (?)::NUMBER(19,0)
WHEN MATCHED AND s.live AND (s.found_pos = COALESCE(s.old_position, 'none') AND (s.old_position IS NULL OR s.found_part = COALESCE(s.old_partition, 0) AND s.found_off = COALESCE(s.old_offset, 0))) THEN UPDATE SET
  _cdc_position = s.pos,
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = s.loose,
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = CURRENT_TIMESTAMP()
WHEN NOT MATCHED AND s.live AND (s.found_pos = COALESCE(s.old_position, 'none') AND (s.old_position IS NULL OR s.found_part = COALESCE(s.old_partition, 0) AND s.found_off = COALESCE(s.old_offset, 0))) THEN INSERT ("id", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at) VALUES (
  s.v0,
  s.pos,
  s.part,
  s.off,
  s.loose,
  s.commit_ts,
  CURRENT_TIMESTAMP()
);
MERGE INTO "DB"."SHOP"."ORDERS" t
USING (
SELECT b.*, o._cdc_position AS old_position, o._cdc_partition AS old_partition, o._cdc_offset AS old_offset, o._cdc_loose AS old_loose
FROM (
SELECT f.VALUE[0]::VARCHAR AS pos,
  f.VALUE[1]::VARCHAR::NUMBER(19,0) AS off,
  f.VALUE[2]::VARCHAR::NUMBER(19,0) AS part,
  f.VALUE[3]::VARCHAR::BOOLEAN AS loose,
  f.VALUE[4]::VARCHAR::BOOLEAN AS unpositioned,
  f.VALUE[5]::VARCHAR::BOOLEAN AS deleted,
  f.VALUE[6]::VARCHAR::BOOLEAN AS tombstone,
  f.VALUE[7]::VARCHAR::TIMESTAMP_TZ AS commit_ts,
  f.VALUE[8]::VARCHAR AS found_pos,
  f.VALUE[9]::VARCHAR::NUMBER(19,0) AS found_part,
  f.VALUE[10]::VARCHAR::NUMBER(19,0) AS found_off,
  f.VALUE[11]::VARCHAR::NUMBER(19,0) AS v0,
  f.VALUE[12]::VARCHAR AS v1
FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) f
WHERE EXISTS (SELECT 1 FROM "DB"."SHOP"."ORDERS__TAILRACE" WHERE TURN = ?)
) b
LEFT JOIN "DB"."SHOP"."ORDERS__DELETES" o ON o."id" = b.v0 AND o."id" BETWEEN (?)::NUMBER(19,0) AND (?)::NUMBER(19,0)
) s
ON t."id" = s.v0 AND t."id" BETWEEN (?)::NUMBER(19,0) AND (?)::NUMBER(19,0)
WHEN MATCHED AND s.deleted AND (s.found_pos = COALESCE(t._cdc_position, 'none') AND (t._cdc_position IS NULL OR s.found_part = COALESCE(t._cdc_partition, 0) AND s.found_off = COALESCE(t._cdc_offset, 0))) THEN DELETE
WHEN MATCHED AND NOT s.deleted AND (s.found_pos = COALESCE(t._cdc_position, 'none') AND (t._cdc_position IS NULL OR s.found_part = COALESCE(t._cdc_partition, 0) AND s.found_off = COALESCE(t._cdc_offset, 0))) THEN UPDATE SET
  "note" = s.v1,
  _cdc_position = s.pos,
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = s.loose,
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = CURRENT_TIMESTAMP()
WHEN NOT MATCHED AND s.found_pos IS NULL AND NOT s.deleted AND ((s.pos > COALESCE(s.old_position, '') OR s.pos = s.old_position AND s.off > s.old_offset OR (s.pos = s.old_position OR s.unpositioned OR s.old_loose) AND (s.part = s.old_partition AND s.off > s.old_offset OR s.off IS NOT NULL AND s.part <> s.old_partition AND LEAST(s.part, s.old_partition) < 0)) AND NOT COALESCE(s.part = s.old_partition AND s.off < s.old_offset, FALSE)) THEN INSERT ("id", "note", _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at) VALUES (
  s.v0,
  s.v1,
  s.pos,
  s.part,
  s.off,
  s.loose,
  s.commit_ts,
  CURRENT_TIMESTAMP()
);
SELECT 1 / COUNT(*) FROM "DB"."SHOP"."ORDERS__TAILRACE" WHERE TURN = ? AND NOT EXISTS (
SELECT 1 FROM (SELECT * FROM "DB"."SHOP"."ORDERS" LIMIT 1) t WHERE NOT (
  STARTSWITH(SYSTEM$TYPEOF(t."id"), '')
  AND STARTSWITH(SYSTEM$TYPEOF(t."note"), ''))
);
COMMIT;
