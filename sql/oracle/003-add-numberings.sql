-- The columns are explained in ../mysql/003-add-numberings.sql.

CREATE TABLE segmint_numberings (
  tag VARCHAR2(128 CHAR) NOT NULL PRIMARY KEY,
  day_digits NUMBER(2),
  day_zone VARCHAR2(64 CHAR),
  start_id NUMBER(19) NOT NULL,
  last_id NUMBER(19) NOT NULL,
  scramble_key VARCHAR2(64 CHAR)
);

CREATE TABLE segmint_secrets (
  store_id VARCHAR2(36 CHAR) NOT NULL PRIMARY KEY,
  secret VARCHAR2(64 CHAR) NOT NULL
);
