CREATE OR REPLACE VIEW "mirror"."orders__versions" AS
WITH first_values AS (
SELECT MIN(CASE WHEN h."note" IS NOT NULL THEN h._cdc_position END) AS v2
FROM "mirror"."orders__history__live" h
), keyed AS (
SELECT 0 AS shard, h._cdc_position AS pos, h._cdc_partition AS part, h._cdc_offset AS off,
  h._cdc_written_at AS written_at, COALESCE(h._cdc_commit_ts, h._cdc_written_at) AS committed_at,
  h._cdc_loose AS loose,
  COALESCE(h."_cdc_op", '') = 'c' AS created,
  COALESCE(h."_cdc_op", '') = 'd' AS deleted,
  (COALESCE(h."_cdc_op", '') = 'd' AND SUBSTR(h._cdc_position, 10) = '000000000000000000000000-0000000000000000') AS tombstone,
  SUBSTR(h._cdc_position, 10) = '000000000000000000000000-0000000000000000' AS unpositioned,
  ',' || SUBSTR(h."_cdc_unchanged", 2, LENGTH(h."_cdc_unchanged") - 2) || ',' AS unchanged_names,
  h."id" AS k0,
  CASE WHEN h._cdc_position < '00000000-000000000000000000000009-0000000000000009' AND COALESCE(h._cdc_position < f.v2, TRUE) THEN CAST('it''s new' AS text) ELSE h."note" END AS v2,
  h."body" AS v4
FROM "mirror"."orders__history__live" h CROSS JOIN first_values f
WHERE h._cdc_position IS NOT NULL AND COALESCE(h."_cdc_op", '') NOT IN ('t', 'p') AND h."id" IS NOT NULL
), peaked AS (
SELECT *,
  LEAST(MAX(pos) OVER (PARTITION BY k0, part ORDER BY off), MAX(pos) OVER (PARTITION BY k0, part ORDER BY written_at, off)) AS peak
FROM keyed
), ordered AS (
SELECT *,
  TRUE AS unseen, -1 AS old_part, FALSE AS old_loose, FALSE AS old_deleted,
  ROW_NUMBER() OVER (PARTITION BY k0 ORDER BY peak, off, part, pos, written_at) AS seq
FROM peaked
), contending AS (
SELECT *,
  (unseen AND (pos = peak OR COALESCE(MOD(MAX(CASE WHEN unseen AND pos = peak THEN seq * 2147483648 + part END)
    OVER (PARTITION BY k0 ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 2147483648), old_part) IN (part, -1))) AS contends
FROM ordered
), tracked AS (
SELECT *,
  COALESCE(MAX(CASE WHEN contends AND NOT tombstone AND (pos = peak OR unpositioned)
    THEN seq * 4 + CASE WHEN loose OR pos < peak THEN 2 WHEN deleted THEN 1 ELSE 0 END END)
    OVER (PARTITION BY k0 ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
    CASE WHEN old_loose THEN 2 WHEN old_deleted THEN 1 ELSE 0 END) AS last_sure,
  COALESCE(MAX(CASE WHEN contends AND tombstone THEN seq * 4 END)
    OVER (PARTITION BY k0 ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0) AS last_tombstone
FROM contending
), judged AS (
SELECT *,
  (contends AND (pos = peak OR unpositioned OR MOD(last_sure, 4) = 2 OR (MOD(last_sure, 4) = 0 AND last_tombstone > last_sure))) AS wins
FROM tracked
), followed AS (
SELECT *,
  COALESCE(MOD(MAX(CASE WHEN wins THEN seq * 2 + CASE WHEN deleted THEN 1 ELSE 0 END END)
    OVER (PARTITION BY k0 ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 2) = 1, old_deleted) AS was_deleted
FROM judged
), truncates AS (
SELECT 0 AS shard, h._cdc_position AS pos, h._cdc_partition AS part, h._cdc_offset AS off,
  h._cdc_written_at AS written_at, COALESCE(h._cdc_commit_ts, h._cdc_written_at) AS committed_at,
  h."_cdc_op" = 'p' AS is_prune
FROM "mirror"."orders__history__live" h
WHERE h."_cdc_op" IN ('t', 'p')
), cuts AS (
SELECT *,
  ROW_NUMBER() OVER (PARTITION BY shard ORDER BY pos, off, part) AS cut,
  LAG(pos) OVER (PARTITION BY shard ORDER BY pos, off, part) AS previous_pos,
  LAG(part) OVER (PARTITION BY shard ORDER BY pos, off, part) AS previous_part,
  LAG(off) OVER (PARTITION BY shard ORDER BY pos, off, part) AS previous_off,
  LAG(written_at) OVER (PARTITION BY shard ORDER BY pos, off, part) AS previous_written_at,
  LAG(committed_at) OVER (PARTITION BY shard ORDER BY pos, off, part) AS previous_committed_at
FROM truncates
), placed AS (
SELECT e.*, c.cut, c.is_prune AS cut_is_prune, c.committed_at AS cut_at, c.written_at AS cut_written_at
FROM followed e
LEFT JOIN cuts c ON c.shard = e.shard AND CASE
    WHEN e.peak <> c.pos AND (SUBSTR(e.peak, 1, 8) <> SUBSTR(c.pos, 1, 8)
      OR NOT (SUBSTR(e.peak, 10) = '000000000000000000000000-0000000000000000' OR SUBSTR(c.pos, 10) = '000000000000000000000000-0000000000000000'))
      THEN e.peak < c.pos
    WHEN e.part = c.part THEN e.off <= c.off
    WHEN LEAST(e.part, c.part) < 0 THEN e.written_at <= c.written_at
    ELSE e.committed_at < c.committed_at END
  AND (c.cut = 1 OR NOT CASE
    WHEN e.peak <> c.previous_pos AND (SUBSTR(e.peak, 1, 8) <> SUBSTR(c.previous_pos, 1, 8)
      OR NOT (SUBSTR(e.peak, 10) = '000000000000000000000000-0000000000000000' OR SUBSTR(c.previous_pos, 10) = '000000000000000000000000-0000000000000000'))
      THEN e.peak < c.previous_pos
    WHEN e.part = c.previous_part THEN e.off <= c.previous_off
    WHEN LEAST(e.part, c.previous_part) < 0 THEN e.written_at <= c.previous_written_at
    ELSE e.committed_at < c.previous_committed_at END)
WHERE e.wins
), numbered AS (
SELECT *,
  ROW_NUMBER() OVER (PARTITION BY k0 ORDER BY seq) AS n,
  MIN(committed_at) OVER (PARTITION BY k0 ORDER BY seq DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS happened_at,
  (cut IS NOT NULL AND COALESCE(LEAD(cut) OVER (PARTITION BY k0 ORDER BY seq), 0) <> cut
    AND NOT (cut_is_prune AND COALESCE(LEAD(written_at) OVER (PARTITION BY k0 ORDER BY seq) <= cut_written_at, FALSE))) AS is_cut
FROM placed
), started AS (
SELECT *,
  (unchanged_names IS NULL OR created OR COALESCE(LAG(deleted OR is_cut) OVER (PARTITION BY k0 ORDER BY n), TRUE)) AS sets_all
FROM numbered
), traced AS (
SELECT k0,
  n, deleted, happened_at, is_cut, cut_at,
  v2, MAX(CASE WHEN sets_all OR REPLACE(unchanged_names, ',"note",', '') = unchanged_names THEN 2 * n + CASE WHEN v2 IS NULL THEN 0 ELSE 1 END END) OVER (PARTITION BY k0 ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS set_v2,
  v4, MAX(CASE WHEN sets_all OR REPLACE(unchanged_names, ',"body",', '') = unchanged_names THEN 2 * n + CASE WHEN v4 IS NULL THEN 0 ELSE 1 END END) OVER (PARTITION BY k0 ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS set_v4
FROM started
), filled AS (
SELECT k0,
  n, deleted, happened_at, is_cut, cut_at,
  CASE WHEN MOD(set_v2, 2) = 1 THEN LAG(v2, CAST(n - set_v2 / 2 AS integer)) OVER (PARTITION BY k0 ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) END AS v2,
  CASE WHEN MOD(set_v4, 2) = 1 THEN LAG(v4, CAST(n - set_v4 / 2 AS integer)) OVER (PARTITION BY k0 ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) END AS v4
FROM traced
), ended AS (
SELECT *,
  CASE WHEN is_cut THEN GREATEST(happened_at, LEAST(cut_at, COALESCE(LEAD(happened_at) OVER (PARTITION BY k0 ORDER BY n), cut_at)))
    WHEN deleted
      OR LEAD(deleted) OVER (PARTITION BY k0 ORDER BY n)
      OR (v2 IS DISTINCT FROM LEAD(v2) OVER (PARTITION BY k0 ORDER BY n))
      OR (CAST(v4 AS text) IS DISTINCT FROM LEAD(CAST(v4 AS text)) OVER (PARTITION BY k0 ORDER BY n))
    THEN LEAD(happened_at) OVER (PARTITION BY k0 ORDER BY n) END AS ends_at
FROM filled
), spanned AS (
SELECT *,
  (n = 1 OR LAG(ends_at) OVER (PARTITION BY k0 ORDER BY n) IS NOT NULL) AS opens,
  MIN(ends_at) OVER (PARTITION BY k0 ORDER BY n DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS valid_to
FROM ended
)
SELECT happened_at AS _cdc_valid_from,
  valid_to AS _cdc_valid_to,
  valid_to IS NULL AS _cdc_is_current,
  CAST(v2 AS text) AS "note",
  CAST(k0 AS bigint) AS "id",
  CAST(v4 AS jsonb) AS "body"
FROM spanned
WHERE opens AND NOT deleted;
