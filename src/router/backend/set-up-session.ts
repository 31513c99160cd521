import { SegmintError } from '../../errors.js';
import { roundsQuotientsSql } from '../../mysql/averages.js';
import { type Flavor, flavorOf } from '../../mysql/flavor.js';
import { quoteValue } from '../../mysql/quote.js';
import { routerMark } from '../../mysql/reshard-session.js';
import { allowsMemoryTablesSql } from '../../mysql/temporary-tables.js';
import { rulesOf, zoneFollowing, type ZoneRules } from './follow-zone.js';
import { asText, type Link } from './link.js';

export interface ServerFacts {
  readonly flavor: Flavor;
  /** As `@@version` gives it. */
  readonly version: string;
  readonly autoIncrementStep: bigint;
  /** The `time_zone` of the router's sessions there. */
  readonly timeZone: string;
  /** The name of the machine's zone. The rules are those of the first source's machine, if its sessions use them. */
  readonly systemZone: string;
  readonly rules: ZoneRules | undefined;
  /** The collation of a new connection, as SQL. */
  readonly collation: string;
  readonly sqlMode: string;
  readonly allowsMemoryTables: boolean;
  readonly maxPacketBytes: number;
}

/** Under these the server would read SQL otherwise than the router does. */
const foreignModes = /ANSI_QUOTES|NO_BACKSLASH_ESCAPES|PIPES_AS_CONCAT|HIGH_NOT_PRECEDENCE|EMPTY_STRING_IS_NULL|ORACLE/;

/** Checks a new connection, and makes it tell the time as the first source does. `known` are its source's last facts. */
export async function setUpSession(
  link: Link,
  first: ServerFacts | undefined,
  timeoutMs: number,
  known?: ServerFacts,
): Promise<ServerFacts> {
  const [[row = []]] = await link.query<string[][]>(
    `SELECT @@sql_mode, CONCAT_WS('/', @@character_set_client, @@character_set_connection, @@character_set_results), @@autocommit + 0, @@version, @@auto_increment_increment, @@time_zone,
      @@system_time_zone, @@collation_connection, ${routerMark} := 1, ${roundsQuotientsSql}, @@max_allowed_packet, ${allowsMemoryTablesSql}`,
    { ...asText, timeout: timeoutMs },
  );
  const [mode = '', charsets = '', autocommit, version = '', step = '', own = '', systemZone = '', collation = ''] =
    row;
  // Values pass through the router, and a smaller character set would turn some characters into question marks.
  const foreign = foreignModes.exec(mode)?.[0] ?? charsets.split('/').find((name) => name !== 'utf8mb4');
  if (foreign)
    throw new SegmintError(
      'SEGMINT_BAD_CONFIG',
      `Source ${link.source.name} reads SQL under ${foreign}, which the router does not`,
    );
  if (autocommit !== '1') await link.query('SET autocommit = 1');

  const kept = known?.systemZone === systemZone ? known : undefined;
  let timeZone = first?.timeZone ?? own;
  let rules = first?.rules;
  if (!first && own === 'SYSTEM') rules = kept?.rules ?? (await rulesOf(link, own, timeoutMs));
  else if (rules)
    timeZone =
      kept && kept.rules?.digest === rules.digest ? kept.timeZone : await zoneFollowing(link, rules, timeoutMs);
  if (timeZone !== own) await link.query(`SET time_zone = ${quoteValue(timeZone)}`);
  const firstValues = {
    time_zone: timeZone,
    sql_mode: mode,
    collation_connection: collation,
    character_set_connection: 'utf8mb4',
    character_set_client: 'utf8mb4',
    character_set_results: 'utf8mb4',
    autocommit: 'ON',
  };
  link.pooled.firstValues = new Map(Object.entries(firstValues).map(([name, value]) => [name, quoteValue(value)]));
  return {
    flavor: flavorOf(version, { roundsQuotients: row.at(-3) === '1' }),
    version,
    autoIncrementStep: BigInt(step),
    timeZone,
    systemZone,
    rules,
    collation: quoteValue(collation),
    sqlMode: mode,
    allowsMemoryTables: row.at(-1) === '1',
    maxPacketBytes: Number(row.at(-2)),
  };
}
