-- The columns are explained in ../mysql/004-add-history.sql.

CREATE TABLE IF NOT EXISTS segmint_history (
  tag VARCHAR(128) NOT NULL PRIMARY KEY,
  sampled_ms BIGINT NOT NULL,
  samples VARCHAR(4000) NOT NULL
);
