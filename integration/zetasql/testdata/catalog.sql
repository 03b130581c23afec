-- The tables that the golden statements use. One table stands for all the kinds of mirror with its name.
CREATE TABLE `acme-prod`.`mirror`.`orders` (
  id INT64, note STRING, depot STRING, due DATE, `count` NUMERIC, _cdc_event_id STRING, _cdc_op STRING,
  _cdc_position STRING, _cdc_partition INT64, _cdc_offset INT64, _cdc_loose BOOL,
  _cdc_commit_ts TIMESTAMP, _cdc_written_at TIMESTAMP, _cdc_deleted BOOL);
CREATE TABLE `acme-prod`.`mirror`.`orders__deletes` (
  id INT64,
  _cdc_position STRING, _cdc_partition INT64, _cdc_offset INT64, _cdc_loose BOOL,
  _cdc_commit_ts TIMESTAMP, _cdc_written_at TIMESTAMP);
CREATE TABLE `acme-prod`.`mirror`.`orders__stage_x` (line STRING);
CREATE TABLE `acme-prod`.`mirror`.`typed__deletes` (
  `bytes` BYTES, `text` STRING, `date` DATE,
  _cdc_position STRING, _cdc_partition INT64, _cdc_offset INT64, _cdc_loose BOOL,
  _cdc_commit_ts TIMESTAMP, _cdc_written_at TIMESTAMP);
CREATE TABLE `acme-prod`.`mirror`.`typed__tailrace` LIKE `acme-prod`.`mirror`.`orders__tailrace`;
CREATE TABLE `acme-prod`.`mirror`.`typed__changes` LIKE `acme-prod`.`mirror`.`orders__changes`;
CREATE TABLE `acme-prod`.`mirror`.`orders__history` (
  _cdc_event_id STRING, _cdc_op STRING, note STRING, id INT64, body JSON, _cdc_unchanged STRING,
  _cdc_position STRING, _cdc_partition INT64, _cdc_offset INT64, _cdc_loose BOOL,
  _cdc_commit_ts TIMESTAMP, _cdc_written_at TIMESTAMP);
