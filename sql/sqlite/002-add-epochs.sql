-- The columns are explained in ../mysql/002-add-epochs.sql.

CREATE TABLE IF NOT EXISTS segmint_epochs (
  generation TEXT NOT NULL PRIMARY KEY,
  previous_generation TEXT,
  stamp TEXT NOT NULL,
  tag_stamp TEXT NOT NULL,
  lineage TEXT NOT NULL,
  cause TEXT NOT NULL,
  is_settled INTEGER NOT NULL,
  since_ms INTEGER NOT NULL,
  noticed_ms INTEGER NOT NULL,
  doubted_ms INTEGER NOT NULL,
  alive_ms INTEGER NOT NULL,
  written_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS segmint_witnesses (
  node_id TEXT NOT NULL PRIMARY KEY,
  generation TEXT NOT NULL,
  has_watched INTEGER NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS segmint_usage (
  tag TEXT NOT NULL PRIMARY KEY,
  reached_id INTEGER NOT NULL,
  day_ids INTEGER NOT NULL,
  block_ids INTEGER NOT NULL,
  used_ms INTEGER NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS segmint_advances (
  floors_version INTEGER NOT NULL PRIMARY KEY,
  previous_version INTEGER NOT NULL,
  tag TEXT NOT NULL
) STRICT;
