-- The columns are explained in ../mysql/002-add-epochs.sql.

CREATE TABLE IF NOT EXISTS segmint_epochs (
  generation VARCHAR(36) NOT NULL PRIMARY KEY,
  previous_generation VARCHAR(36),
  stamp VARCHAR(16) NOT NULL,
  tag_stamp VARCHAR(16) NOT NULL,
  lineage VARCHAR(16) NOT NULL,
  cause VARCHAR(16) NOT NULL,
  is_settled SMALLINT NOT NULL,
  since_ms BIGINT NOT NULL,
  noticed_ms BIGINT NOT NULL,
  doubted_ms BIGINT NOT NULL,
  alive_ms BIGINT NOT NULL,
  written_ms BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS segmint_witnesses (
  node_id VARCHAR(128) NOT NULL PRIMARY KEY,
  generation VARCHAR(36) NOT NULL,
  has_watched SMALLINT NOT NULL
);

CREATE TABLE IF NOT EXISTS segmint_usage (
  tag VARCHAR(128) NOT NULL PRIMARY KEY,
  reached_id BIGINT NOT NULL,
  day_ids BIGINT NOT NULL,
  block_ids BIGINT NOT NULL,
  used_ms BIGINT NOT NULL
);

CREATE TABLE IF NOT EXISTS segmint_advances (
  floors_version BIGINT NOT NULL PRIMARY KEY,
  previous_version BIGINT NOT NULL,
  tag VARCHAR(128) NOT NULL
);
