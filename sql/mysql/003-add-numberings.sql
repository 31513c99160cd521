-- One row for each daily or scrambled tag. It never changes.
CREATE TABLE IF NOT EXISTS segmint_numberings (
  tag VARCHAR(128) NOT NULL PRIMARY KEY,
  -- NULL unless the tag is daily.
  day_digits SMALLINT,
  day_zone VARCHAR(64),
  -- The range of a tag that is not daily.
  start_id BIGINT NOT NULL,
  last_id BIGINT NOT NULL,
  -- An AES key in hex, or NULL unless the tag is scrambled.
  scramble_key VARCHAR(64)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- One row. Keys are derived from it, so that a tag which is lost and made again gets the key that it had.
CREATE TABLE IF NOT EXISTS segmint_secrets (
  store_id VARCHAR(36) NOT NULL PRIMARY KEY,
  secret VARCHAR(64) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
