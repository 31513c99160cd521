import { SegmintError } from '../../errors.js';
import { castSetOf, characterSetOf, inUtf8mb4, loginCollation } from '../../mysql/collations.js';
import type { Flavor } from '../../mysql/flavor.js';
import { capabilities as asked } from '../../mysql/protocol/constants.js';
import { quoteValue } from '../../mysql/quote.js';
import { type Dialect, dialectOf, plainMode } from '../../mysql/sql-mode.js';
import { type TimeLimit, timeLimitOf, treatmentOf } from '../../mysql/system-variables.js';
import { SessionSettings } from '../backend/session-settings.js';
import type { ServerFacts } from '../backend/set-up-session.js';
import type { VariableValue } from '../backend/variables.js';
import { castingTo, plainSql } from '../sql/plain-sql.js';

export interface CharacterSets {
  readonly client: string;
  /** Null when values are to be sent as they are stored. */
  readonly results: string | null;
}

/** Undefined takes a variable back to its first value. */
export type Changes = ReadonlyMap<string, VariableValue | undefined>;

const maxCharacters = 2 ** 22;
const maxVariables = 10_000;
const noLimit = '18446744073709551615';

export function textValue(text: string): VariableValue {
  return { text, sql: quoteValue(text) };
}

/** The user and system variables that a session has set, and what follows from them. Immutable. */
export class Variables {
  /** As the caller reads them back. A user variable's name has its `@`. */
  readonly values: ReadonlyMap<string, VariableValue>;
  /** What the sources' connections take of them. */
  readonly settings: SessionSettings;
  readonly dialect: Dialect | undefined;
  readonly characterSets: CharacterSets;
  readonly selectLimit: string | undefined;
  readonly timeLimit: TimeLimit | undefined;
  readonly #server: ServerFacts;
  readonly #castSet: string | undefined;

  /** `server` is the first source's. */
  static atLogin(server: ServerFacts, capabilities: number, collationId: number | undefined): Variables {
    const collation = collationId === undefined ? undefined : loginCollation(server.flavor, collationId);
    const named = collation ?? (collationId === undefined ? undefined : 'utf8mb4_general_ci');
    if (!named) return new Variables(server, capabilities, new Map());
    const sets = ['client', 'results', 'connection'].map(
      (use) => [`character_set_${use}`, textValue(characterSetOf(named))] as const,
    );
    return new Variables(server, capabilities, new Map([...sets, ['collation_connection', textValue(named)]]));
  }

  private constructor(server: ServerFacts, capabilities: number, values: ReadonlyMap<string, VariableValue>) {
    const textOf = (name: string): string | null | undefined => values.get(name)?.text;
    this.#server = server;
    this.values = values;
    this.settings = new SessionSettings(capabilities, forSources(values, server));
    this.dialect = dialectOf(textOf('sql_mode') ?? '');
    this.#castSet = castSetOf(textOf('collation_connection') ?? '');
    const results = textOf('character_set_results');
    this.characterSets = {
      client: textOf('character_set_client') ?? 'utf8mb4',
      results: results === undefined ? 'utf8mb4' : results || null,
    };
    const limit = textOf('sql_select_limit') ?? noLimit;
    this.selectLimit = limit === noLimit ? undefined : limit;
    this.timeLimit = timeLimitOf(server.flavor, textOf);
  }

  get flavor(): Flavor {
    return this.#server.flavor;
  }

  get firstSqlMode(): string {
    const flags = this.#server.sqlMode.split(',').filter((flag) => flag && flag !== 'IGNORE_SPACE');
    return [...(this.settings.capabilities & asked.ignoreSpace ? ['IGNORE_SPACE'] : []), ...flags].join();
  }

  /** A caller's SQL as it must be written for the sources, which lack some of these settings. */
  plain(given: string): string {
    const { flavor, dialect } = this;
    const sql = dialect || given.includes('/*') ? plainSql(given, flavor, dialect) : given;
    return this.#castSet ? castingTo(this.#castSet, sql, flavor) : sql;
  }

  with(changes: Changes): Variables {
    const values = new Map(this.values);
    for (const [name, value] of changes) {
      if (!value || (name.startsWith('@') && value.text === null)) values.delete(name);
      else values.set(name, value);
    }
    const characters = [...values].reduce((sum, [name, { sql }]) => sum + name.length + sql.length, 0);
    if (characters > maxCharacters || values.size > maxVariables)
      throw new SegmintError('SEGMINT_TOO_LARGE', `A session may keep ${maxVariables} variables, of 2 MiB together`);
    return new Variables(this.#server, this.settings.capabilities, values);
  }

  /** A user variable as a literal that would compare as it does, and so can choose a shard. */
  literalOf(name: string): string | undefined {
    const { sql = 'NULL', text = null } = this.values.get(name) ?? {};
    if (text === null) return sql;
    if (!sql.startsWith('_')) return /^\(\d{1,18} \|/.test(sql) ? text : `(${sql})`;
    const collation = this.settings.variables.get('collation_connection') ?? this.#server.collation;
    return collation === quoteValue(sql.slice(sql.lastIndexOf(' ') + 1)) ? quoteValue(text) : undefined;
  }
}

/** Sources always read the usual dialect, in utf8mb4, since the router's own SQL and the values in it pass through too. */
function forSources(values: ReadonlyMap<string, VariableValue>, server: ServerFacts): Map<string, string> {
  const sent = new Map<string, string>();
  for (const [name, { sql, text }] of [...values].sort(([a], [b]) => (a < b ? -1 : 1))) {
    if (name === 'sql_mode') sent.set(name, quoteValue(plainMode(text ?? '')));
    else if (name === 'collation_connection') sent.set(name, quoteValue(inUtf8mb4(text ?? '')));
    else if (name.startsWith('@') || treatmentOf(name) === 'passed on') sent.set(name, sql);
  }
  if (sent.get('collation_connection') === server.collation) sent.delete('collation_connection');
  // The other sources follow the first one's zone by its offset, where `SYSTEM` would be their own.
  if (values.get('time_zone')?.text === server.timeZone) sent.delete('time_zone');
  return sent;
}
