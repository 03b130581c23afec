-- @low0 = "-3"
-- @high0 = "10"
-- @record = "RECORD"
-- @renaming = ""
-- @receipt = "{\"at\":\"2023-11-14T22:13:20Z\",\"estimate\":10485760,\"level\":1073741824,\"tables\":2}"
DECLARE recorded, merged INT64 DEFAULT 0;
BEGIN TRANSACTION;
UPDATE `acme-prod`.`mirror`.`orders__tailrace` SET writes = writes + 1, last_write = CONCAT(@@script.job_id, ' ', @receipt) WHERE record = @record AND renaming = @renaming;
IF @@row_count <> 1 THEN
  RAISE USING MESSAGE = 'Tailrace: the table is not as it was described';
END IF;
MERGE INTO `acme-prod`.`mirror`.`orders` t
USING (
SELECT
  JSON_VALUE(cells, '$[0]') AS pos,
  CAST(JSON_VALUE(cells, '$[1]') AS INT64) AS off,
  CAST(JSON_VALUE(cells, '$[2]') AS INT64) AS part,
  CAST(JSON_VALUE(cells, '$[3]') AS BOOL) AS loose,
  CAST(JSON_VALUE(cells, '$[4]') AS BOOL) AS unpositioned,
  CAST(JSON_VALUE(cells, '$[5]') AS BOOL) AS deleted,
  CAST(JSON_VALUE(cells, '$[6]') AS BOOL) AS tombstone,
  CAST(JSON_VALUE(cells, '$[7]') AS TIMESTAMP) AS commit_ts,
  JSON_VALUE(cells, '$[8]') AS pos_upsert,
  CAST(JSON_VALUE(cells, '$[9]') AS INT64) AS off_upsert,
  JSON_VALUE(cells, '$[10]') AS found_pos,
  CAST(JSON_VALUE(cells, '$[11]') AS INT64) AS found_part,
  CAST(JSON_VALUE(cells, '$[12]') AS INT64) AS found_off,
  CAST(JSON_VALUE(cells, '$[13]') AS INT64) AS v0,
  JSON_VALUE(cells, '$[14]') AS v1
FROM (SELECT PARSE_JSON(line) AS cells FROM UNNEST(@lines) AS line)
) s
ON t.`id` = s.v0 AND t.`id` BETWEEN CAST(@low0 AS INT64) AND CAST(@high0 AS INT64)
WHEN MATCHED AND s.tombstone AND (s.found_pos = COALESCE(t._cdc_position, 'none') AND (t._cdc_position IS NULL OR s.found_part = COALESCE(t._cdc_partition, 0) AND s.found_off = COALESCE(t._cdc_offset, 0))) THEN DELETE
WHEN MATCHED AND NOT s.tombstone AND (s.found_pos = COALESCE(t._cdc_position, 'none') AND (t._cdc_position IS NULL OR s.found_part = COALESCE(t._cdc_partition, 0) AND s.found_off = COALESCE(t._cdc_offset, 0))) THEN UPDATE SET
  `note` = s.v1,
  _cdc_position = s.pos,
  _cdc_partition = s.part,
  _cdc_offset = s.off,
  _cdc_loose = s.loose,
  _cdc_commit_ts = s.commit_ts,
  _cdc_written_at = CURRENT_TIMESTAMP(),
  _cdc_deleted = s.deleted
WHEN NOT MATCHED AND s.found_pos IS NULL AND NOT s.tombstone THEN INSERT (`id`, `note`, _cdc_position, _cdc_partition, _cdc_offset, _cdc_loose, _cdc_commit_ts, _cdc_written_at, _cdc_deleted) VALUES (
  s.v0,
  s.v1,
  s.pos,
  s.part,
  s.off,
  s.loose,
  s.commit_ts,
  CURRENT_TIMESTAMP(),
  s.deleted
);
SET merged = @@row_count;
COMMIT TRANSACTION;
SELECT recorded, merged;
