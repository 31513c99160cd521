-- The columns are explained in ../mysql/003-add-numberings.sql.

CREATE TABLE IF NOT EXISTS segmint_numberings (
  tag TEXT NOT NULL PRIMARY KEY,
  day_digits INTEGER,
  day_zone TEXT,
  start_id INTEGER NOT NULL,
  last_id INTEGER NOT NULL,
  scramble_key TEXT
) STRICT;

CREATE TABLE IF NOT EXISTS segmint_secrets (
  store_id TEXT NOT NULL PRIMARY KEY,
  secret TEXT NOT NULL
) STRICT;
