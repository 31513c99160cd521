import { SegmintError } from '../../errors.js';
import { type Flavor, flavorOf } from '../../mysql/flavor.js';
import { quoteValue } from '../../mysql/quote.js';
import { asText, type Link } from './link.js';

export interface ServerFacts {
  readonly flavor: Flavor;
  /** As `@@version` gives it. */
  readonly version: string;
  readonly autoIncrementStep: bigint;
  /** The session's `time_zone`, and its distance from UTC now, such as `+02:00`. */
  readonly timeZone: string;
  readonly utcOffset: string;
}

/** Under these the server would read SQL otherwise than the router does. */
const foreignModes = /ANSI_QUOTES|NO_BACKSLASH_ESCAPES|PIPES_AS_CONCAT|HIGH_NOT_PRECEDENCE|EMPTY_STRING_IS_NULL|ORACLE/;

/** Checks a new connection, and makes it tell the time as the first source does. */
export async function setUpSession(
  link: Link,
  first: ServerFacts | undefined,
  timeoutMs: number,
): Promise<ServerFacts> {
  const [[row = []]] = await link.query<string[][]>(
    `SELECT @@sql_mode, CONCAT_WS('/', @@character_set_client, @@character_set_connection, @@character_set_results), @@autocommit + 0, @@version, @@auto_increment_increment, @@time_zone,
      TIME_FORMAT(TIMEDIFF(NOW(), UTC_TIMESTAMP()), '%H:%i')`,
    { ...asText, timeout: timeoutMs },
  );
  const [mode = '', charsets = '', autocommit, version = '', step = '', timeZone = '', offset = ''] = row;
  // Values pass through the router, and a smaller character set would turn some characters into question marks.
  const foreign = foreignModes.exec(mode)?.[0] ?? charsets.split('/').find((name) => name !== 'utf8mb4');
  if (foreign)
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      `Source ${link.source.name} reads SQL under ${foreign}, which the router does not`,
    );
  if (autocommit !== '1') await link.query('SET autocommit = 1');

  const utcOffset = offset.startsWith('-') ? offset : `+${offset}`;
  if (first && first.timeZone !== 'SYSTEM' && first.timeZone !== timeZone)
    await link.query(`SET time_zone = ${quoteValue(first.timeZone)}`);
  else if (first?.timeZone === 'SYSTEM' && first.utcOffset !== utcOffset)
    await link.query(`SET time_zone = ${quoteValue(first.utcOffset)}`);
  return { flavor: flavorOf(version), version, autoIncrementStep: BigInt(step), timeZone, utcOffset };
}
