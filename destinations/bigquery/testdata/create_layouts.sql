CREATE TABLE IF NOT EXISTS `acme-prod`.`mirror`.`by_day` (
  `text` STRING,
  `date` DATE,
  `timestamp` DATETIME,
  `_cdc_position` STRING,
  `_cdc_partition` INT64,
  `_cdc_offset` INT64,
  `_cdc_loose` BOOL,
  `_cdc_commit_ts` TIMESTAMP,
  `_cdc_written_at` TIMESTAMP
)
PARTITION BY `date`
CLUSTER BY `text`;

CREATE TABLE IF NOT EXISTS `acme-prod`.`mirror`.`by_hour` (
  `text` STRING,
  `date` DATE,
  `timestamp` DATETIME,
  `_cdc_position` STRING,
  `_cdc_partition` INT64,
  `_cdc_offset` INT64,
  `_cdc_loose` BOOL,
  `_cdc_commit_ts` TIMESTAMP,
  `_cdc_written_at` TIMESTAMP
)
PARTITION BY TIMESTAMP_TRUNC(`_cdc_commit_ts`, HOUR)
CLUSTER BY `text`;

CREATE TABLE IF NOT EXISTS `acme-prod`.`mirror`.`by_month` (
  `text` STRING,
  `date` DATE,
  `timestamp` DATETIME,
  `_cdc_position` STRING,
  `_cdc_partition` INT64,
  `_cdc_offset` INT64,
  `_cdc_loose` BOOL,
  `_cdc_commit_ts` TIMESTAMP,
  `_cdc_written_at` TIMESTAMP
)
PARTITION BY DATE_TRUNC(`date`, MONTH)
CLUSTER BY `timestamp`, `text`;

CREATE TABLE IF NOT EXISTS `acme-prod`.`mirror`.`by_year` (
  `text` STRING,
  `date` DATE,
  `timestamp` DATETIME,
  `_cdc_position` STRING,
  `_cdc_partition` INT64,
  `_cdc_offset` INT64,
  `_cdc_loose` BOOL,
  `_cdc_commit_ts` TIMESTAMP,
  `_cdc_written_at` TIMESTAMP
)
PARTITION BY DATETIME_TRUNC(`timestamp`, YEAR)
CLUSTER BY `text`;

CREATE TABLE IF NOT EXISTS `acme-prod`.`mirror`.`clustered` (
  `text` STRING,
  `date` DATE,
  `timestamp` DATETIME,
  `_cdc_position` STRING,
  `_cdc_partition` INT64,
  `_cdc_offset` INT64,
  `_cdc_loose` BOOL,
  `_cdc_commit_ts` TIMESTAMP,
  `_cdc_written_at` TIMESTAMP
)
CLUSTER BY `date`;
