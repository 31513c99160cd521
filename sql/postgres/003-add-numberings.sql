-- The columns are explained in ../mysql/003-add-numberings.sql.

CREATE TABLE IF NOT EXISTS segmint_numberings (
  tag VARCHAR(128) NOT NULL PRIMARY KEY,
  day_digits SMALLINT,
  day_zone VARCHAR(64),
  start_id BIGINT NOT NULL,
  last_id BIGINT NOT NULL,
  scramble_key VARCHAR(64)
);

CREATE TABLE IF NOT EXISTS segmint_secrets (
  store_id VARCHAR(36) NOT NULL PRIMARY KEY,
  secret VARCHAR(64) NOT NULL
);
