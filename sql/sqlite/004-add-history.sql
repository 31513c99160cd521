-- The columns are explained in ../mysql/004-add-history.sql.

CREATE TABLE IF NOT EXISTS segmint_history (
  tag TEXT NOT NULL PRIMARY KEY,
  sampled_ms INTEGER NOT NULL,
  samples TEXT NOT NULL
) STRICT;
