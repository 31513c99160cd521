import { SegmintError } from '../../errors.js';
import type { Codec, Need } from './codec.js';
import { JsonBuilder } from './json-builder.js';
import { comparisons } from './printed.js';

// MySQL stores a type with each member of a document, and its text shows neither that "2020-01-02" is a DATE nor that
// 19.90 is a DECIMAL. So a document travels as its text and then, if it has such members, a zero byte and their types.

/**
 * SQL for an object such as {".2.1": "DATE"}, which says that the first member of the second member is a DATE. It lists
 * only members that their text would not give back, and is NULL without any. The path `$**` would be shorter, but its
 * time grows with the square of the number of members.
 */
function typesSql(sql: string): string {
  return `(WITH RECURSIVE segmint_members (segmint_place, segmint_member) AS (
    SELECT CAST('' AS CHAR(1100) CHARSET ascii), ${sql}
    UNION ALL SELECT CONCAT(segmint_place, '.', n), child FROM segmint_members, JSON_TABLE(
      IF(JSON_TYPE(segmint_member) = 'OBJECT', JSON_EXTRACT(segmint_member, '$.*'), segmint_member),
      '$[*]' COLUMNS (n FOR ORDINALITY, child JSON PATH '$')) AS children
    WHERE JSON_TYPE(segmint_member) IN ('OBJECT', 'ARRAY') AND JSON_TYPE(child) NOT IN ('STRING', 'BOOLEAN', 'NULL'))
  SELECT JSON_OBJECTAGG(segmint_place, JSON_TYPE(segmint_member)) FROM segmint_members
  WHERE IF(JSON_TYPE(segmint_member) IN ('OBJECT', 'ARRAY', 'STRING'), FALSE,
    JSON_TYPE(segmint_member) <> JSON_TYPE(CAST(segmint_member AS CHAR))
    OR segmint_member <> CAST(CAST(segmint_member AS CHAR) AS JSON)))`.replace(/\n */g, ' ');
}

/** Beyond `max_allowed_packet` CONCAT gives NULL, which must not pass for the value. It becomes no bytes at all. */
function select(sql: string): string {
  const both = `CONCAT(CAST(${sql} AS BINARY), IFNULL(CONCAT(x'00', CAST(${typesSql(sql)} AS BINARY)), ''))`;
  return `IF(${sql} IS NULL, NULL, IFNULL(${both}, ''))`;
}

function build(bytes: Buffer, parameters?: Buffer[]): JsonBuilder {
  if (bytes.length === 0)
    throw new SegmintError(
      'SEGMINT_TOO_LARGE',
      "A JSON document's text is longer than the server's max_allowed_packet",
    );
  const [text = '', types = '{}'] = bytes.toString('latin1').split('\0');
  return new JsonBuilder(text, JSON.parse(types), parameters);
}

export const json: Codec = {
  select,
  maxBytes: Infinity,
  accepts: () => true,
  literal: (bytes, _flavor, parameters) => build(bytes, parameters).sql,
  needs: (bytes): Need[] => (bytes.includes(0) ? [...build(bytes).needs] : []),
  ...comparisons((bytes) => build(bytes).sql),
  digest: (sql) => `CONCAT(SHA2(${sql}, 256), IFNULL(SHA2(${typesSql(sql)}, 256), ''))`,
};
