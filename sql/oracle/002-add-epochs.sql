-- The columns are explained in ../mysql/002-add-epochs.sql.

CREATE TABLE segmint_epochs (
  generation VARCHAR2(36 CHAR) NOT NULL PRIMARY KEY,
  previous_generation VARCHAR2(36 CHAR),
  stamp VARCHAR2(16 CHAR) NOT NULL,
  tag_stamp VARCHAR2(16 CHAR) NOT NULL,
  lineage VARCHAR2(16 CHAR) NOT NULL,
  cause VARCHAR2(16 CHAR) NOT NULL,
  is_settled NUMBER(1) NOT NULL,
  since_ms NUMBER(19) NOT NULL,
  noticed_ms NUMBER(19) NOT NULL,
  doubted_ms NUMBER(19) NOT NULL,
  alive_ms NUMBER(19) NOT NULL,
  written_ms NUMBER(19) NOT NULL
);

CREATE TABLE segmint_witnesses (
  node_id VARCHAR2(128 CHAR) NOT NULL PRIMARY KEY,
  generation VARCHAR2(36 CHAR) NOT NULL,
  has_watched NUMBER(1) NOT NULL
);

CREATE TABLE segmint_usage (
  tag VARCHAR2(128 CHAR) NOT NULL PRIMARY KEY,
  reached_id NUMBER(19) NOT NULL,
  day_ids NUMBER(19) NOT NULL,
  block_ids NUMBER(19) NOT NULL,
  used_ms NUMBER(19) NOT NULL
);

CREATE TABLE segmint_advances (
  floors_version NUMBER(19) NOT NULL PRIMARY KEY,
  previous_version NUMBER(19) NOT NULL,
  tag VARCHAR2(128 CHAR) NOT NULL
);
