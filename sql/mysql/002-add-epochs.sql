-- Only new tables: altering one of the first five would look like a restore to nodes of the release before this one.

-- One row for each stretch of the database's life in which it is not known to have lost a commit.
CREATE TABLE IF NOT EXISTS segmint_epochs (
  -- As in segmint_store, which names the present epoch.
  generation VARCHAR(36) NOT NULL PRIMARY KEY,
  previous_generation VARCHAR(36),
  -- The stamps of the store's record and of its tags in this epoch.
  stamp VARCHAR(16) NOT NULL,
  tag_stamp VARCHAR(16) NOT NULL,
  -- A hash of which server and tables these are. A restart leaves it as it is.
  lineage VARCHAR(16) NOT NULL,
  -- What ended the epoch before. Until it is settled, nodes may still vouch or object.
  cause VARCHAR(16) NOT NULL,
  is_settled SMALLINT NOT NULL,
  -- Commits may have been lost between these two times.
  since_ms BIGINT NOT NULL,
  noticed_ms BIGINT NOT NULL,
  -- When the last epoch that nobody vouched for was noticed, or 0.
  doubted_ms BIGINT NOT NULL,
  -- A node's last heartbeat, and the last write to this row.
  alive_ms BIGINT NOT NULL,
  written_ms BIGINT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- The last epoch in which each node looked for its own leases, and whether it had watched the database throughout.
CREATE TABLE IF NOT EXISTS segmint_witnesses (
  node_id VARCHAR(128) NOT NULL PRIMARY KEY,
  generation VARCHAR(36) NOT NULL,
  has_watched SMALLINT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

CREATE TABLE IF NOT EXISTS segmint_usage (
  tag VARCHAR(128) NOT NULL PRIMARY KEY,
  -- The counter has been this high, whatever the tag's own row says.
  reached_id BIGINT NOT NULL,
  -- About how far leases moved it in the day before used_ms, and the most that one did.
  day_ids BIGINT NOT NULL,
  block_ids BIGINT NOT NULL,
  used_ms BIGINT NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;

-- Which tag each recent advance moved, so that nodes read no other.
CREATE TABLE IF NOT EXISTS segmint_advances (
  floors_version BIGINT NOT NULL PRIMARY KEY,
  previous_version BIGINT NOT NULL,
  tag VARCHAR(128) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
