import { remembered } from '../../remembered.js';
import type { AstNode, FunctionCall } from './ast.js';
import { words } from './cursor.js';
import { clockFunctions, volatileFunctions } from './functions.js';
import { findAll, walk } from './walk.js';

const aggregates = words(`COUNT SUM AVG MIN MAX BIT_AND BIT_OR BIT_XOR GROUP_CONCAT JSON_ARRAYAGG JSON_OBJECTAGG STD
  STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP ST_COLLECT`);

/** Built in, and the same on any server. A name that is not here may be a stored function, even an aggregate. */
const scalars = words(`IF IFNULL NULLIF COALESCE ISNULL NVL NVL2 GREATEST LEAST CAST CONVERT ANY_VALUE GROUPING
  ABS ACOS ASIN ATAN ATAN2 CEIL CEILING CONV COS COT CRC32 DEGREES EXP FLOOR LN LOG LOG10 LOG2 MOD PI POW POWER RADIANS
  ROUND SIGN SIN SQRT TAN TRUNCATE BIT_COUNT ASCII BIN BIT_LENGTH CHAR CHAR_LENGTH CHARACTER_LENGTH CONCAT CONCAT_WS ELT
  EXPORT_SET FIELD FIND_IN_SET FORMAT FROM_BASE64 HEX INSERT INSTR LCASE LEFT LENGTH LOCATE LOWER LPAD LTRIM MAKE_SET MID
  OCT OCTET_LENGTH ORD POSITION QUOTE REGEXP_INSTR REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR REPEAT REPLACE REVERSE RIGHT
  RPAD RTRIM SOUNDEX SPACE STRCMP SUBSTR SUBSTRING SUBSTRING_INDEX TO_BASE64 TRIM UCASE UNHEX UPPER WEIGHT_STRING MD5 SHA
  SHA1 SHA2 AES_DECRYPT INET_ATON INET_NTOA INET6_ATON INET6_NTOA UUID_TO_BIN BIN_TO_UUID ADDDATE ADDTIME CONVERT_TZ DATE
  DATE_ADD DATE_FORMAT DATE_SUB DATEDIFF DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR EXTRACT FROM_DAYS FROM_UNIXTIME HOUR
  LAST_DAY MAKEDATE MAKETIME MICROSECOND MINUTE MONTH MONTHNAME PERIOD_ADD PERIOD_DIFF QUARTER SEC_TO_TIME SECOND
  STR_TO_DATE SUBDATE SUBTIME TIME TIME_FORMAT TIME_TO_SEC TIMEDIFF TIMESTAMP TIMESTAMPADD TIMESTAMPDIFF TO_DAYS
  TO_SECONDS WEEK WEEKDAY WEEKOFYEAR YEAR YEARWEEK JSON_ARRAY JSON_CONTAINS JSON_CONTAINS_PATH JSON_DEPTH JSON_EXISTS
  JSON_EXTRACT JSON_KEYS JSON_LENGTH JSON_OBJECT JSON_OVERLAPS JSON_QUERY JSON_QUOTE JSON_SEARCH JSON_TYPE JSON_UNQUOTE
  JSON_VALID JSON_VALUE POINT ST_ASTEXT ST_CONTAINS ST_DISTANCE ST_DISTANCE_SPHERE ST_GEOMFROMTEXT ST_INTERSECTS
  ST_WITHIN ST_X ST_Y MBRCONTAINS INTERVAL GET_FORMAT ADD_MONTHS CHR LENGTHB CHARSET COLLATION NATURAL_SORT_KEY CRC32C
  AES_ENCRYPT COMPRESS UNCOMPRESS UNCOMPRESSED_LENGTH IS_IPV4 IS_IPV4_COMPAT IS_IPV4_MAPPED IS_IPV6 IS_UUID
  JSON_ARRAY_APPEND JSON_ARRAY_INSERT JSON_COMPACT JSON_EQUALS JSON_INSERT JSON_MERGE JSON_MERGE_PATCH JSON_MERGE_PRESERVE
  JSON_PRETTY JSON_REMOVE JSON_REPLACE JSON_SET EXTRACTVALUE UPDATEXML LINESTRING POLYGON ST_AREA ST_ASBINARY ST_ASGEOJSON
  ST_BUFFER ST_EQUALS ST_GEOMFROMGEOJSON ST_GEOMFROMWKB ST_LENGTH ST_POINTFROMTEXT ST_SRID MBRINTERSECTS MBRWITHIN`);

export function isAggregate(node: AstNode): node is FunctionCall {
  return node.kind === 'call' && !node.over && aggregates.has(node.name);
}

export function isList({ name }: FunctionCall): boolean {
  return /^(GROUP_CONCAT|JSON_\w+AGG)$/.test(name);
}

export function isBuiltIn({ name, over }: FunctionCall): boolean {
  return over !== undefined || scalars.has(name) || aggregates.has(name) || clockFunctions.has(name);
}

/** Whether every source would evaluate it alike, and twice over. The caller vouches for the calls in `known`. */
export function isPortable(root: object | undefined, known?: ReadonlySet<FunctionCall>): boolean {
  return !contains(
    root,
    (node) => node.kind === 'variable' || (node.kind === 'call' && !isBuiltIn(node) && !known?.has(node)),
  );
}

/** Portable, and with no subquery or window. */
export function isSimple(root: object): boolean {
  return isPortable(root) && !contains(root, ({ kind }) => kind === 'query' || kind === 'window');
}

export function contains(root: object | undefined, test: (node: AstNode) => boolean): boolean {
  let found = false;
  walk(root, (node) => !(found ||= test(node)));
  return found;
}

/** The nodes that pass `test`, leaving out those inside them and inside subqueries. */
export function outermost<T extends AstNode>(root: object, test: (node: AstNode) => node is T): T[] {
  const found: T[] = [];
  walk(root, (node) => (test(node) ? !found.push(node) : node.kind !== 'query'));
  return found;
}

const keywordCalls = words('VALUES VALUE DEFAULT MATCH LAST_INSERT_ID');

/** The called names that the router does not know. Each may be a stored function, which can read and write tables. */
export function unknownCalls(root: object | undefined): string[] {
  return findAll(root, 'call').flatMap((call) =>
    isBuiltIn(call) || volatileFunctions.has(call.name) || keywordCalls.has(call.name) ? [] : call.name,
  );
}

/** The same question about a whole statement, which each of its runs may ask. */
export const hasUnknownCalls = remembered((root: object) => unknownCalls(root).length > 0);
