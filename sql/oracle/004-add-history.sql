-- The columns are explained in ../mysql/004-add-history.sql.

CREATE TABLE segmint_history (
  tag VARCHAR2(128 CHAR) NOT NULL PRIMARY KEY,
  sampled_ms NUMBER(19) NOT NULL,
  samples VARCHAR2(4000) NOT NULL
);
