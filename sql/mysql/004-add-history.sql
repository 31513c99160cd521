-- How each tag has been used, for the status page. No ID depends on it, and it may be emptied at any time.
CREATE TABLE IF NOT EXISTS segmint_history (
  -- The row named / says when the tags were last sampled, by whichever node came first.
  tag VARCHAR(128) NOT NULL PRIMARY KEY,
  sampled_ms BIGINT NOT NULL,
  -- JSON.
  samples VARCHAR(4000) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
