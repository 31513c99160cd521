import { capabilities } from '../../mysql/protocol/constants.js';
import { quoteName } from '../../mysql/quote.js';
import { defaultOf } from '../../mysql/system-variables.js';
import type { Condition } from '../../mysql/warnings.js';

/** A client's capabilities that change what its statements mean. A connection can't change them once it is open. */
export const meaningfulCapabilities = capabilities.foundRows | capabilities.ignoreSpace;

/** What a connection must be set to for one caller's statements. Immutable. */
export class SessionSettings {
  /** A new connection's, and those of the router's own SQL. */
  static readonly initial = new SessionSettings(meaningfulCapabilities);
  readonly capabilities: number;
  /** The variables that differ from a new connection's, each with its value as SQL. A user variable's name has its `@`. */
  readonly variables: ReadonlyMap<string, string>;
  /** Equal for equal settings. */
  readonly key: string;

  constructor(capabilities: number, variables: ReadonlyMap<string, string> = new Map()) {
    this.capabilities = capabilities & meaningfulCapabilities;
    this.variables = variables;
    this.key = JSON.stringify([this.capabilities, ...variables]);
  }

  /** As SQL. `firstValues` are those of one connection. */
  sqlOf(name: string, firstValues: ReadonlyMap<string, string> | undefined): string {
    // A plain NULL would leave a user variable its type.
    return (
      this.variables.get(name) ??
      firstValues?.get(name) ??
      (name.startsWith('@') ? 'CAST(NULL AS BINARY)' : defaultOf(name))
    );
  }

  /** The SQL that changes a connection from `earlier` to these. */
  sqlFrom(earlier: SessionSettings, firstValues: ReadonlyMap<string, string> | undefined): string {
    const names = [...new Set([...earlier.variables.keys(), ...this.variables.keys()])].sort();
    const changed = names.filter((name) => earlier.variables.get(name) !== this.variables.get(name));
    return changed.length > 0 ? setSql(changed.map((name) => [name, this.sqlOf(name, firstValues)])) : 'DO 0';
  }
}

export function variableSql(name: string): string {
  return name.startsWith('@') ? `@${quoteName(name.slice(1))}` : `SESSION ${name}`;
}

export function setSql(values: readonly (readonly [name: string, sql: string])[]): string {
  return `SET ${values.map(([name, sql]) => `${variableSql(name)} = ${sql}`).join(', ')}`;
}

const maxConditions = 1024;

/** For whom connections are borrowed: one session, or the router itself. */
export class Borrower {
  /** Each connection is brought to these before its next statement. */
  settings: SessionSettings;
  /** The warnings that came with the caller's own rows. */
  warningCount = 0;

  /** Whether a query that has warnings is followed by SHOW WARNINGS. */
  readonly listsWarnings: boolean;
  /** What that gave during this statement, and how many warnings those queries had. */
  conditions: Condition[] | undefined;
  listedCount = 0;
  /** Why the statement must send no more of its steps. */
  interruption: Error | undefined;
  /** Unset for work that must go on to its end. */
  isStoppable = true;
  /** Runs after each query, while its connection is still the borrower's. */
  afterQuery: ((link: object, sql: string) => Promise<void>) | undefined;

  constructor(settings: SessionSettings, { listsWarnings = false } = {}) {
    this.settings = settings;
    this.listsWarnings = listsWarnings;
  }

  beginStatement(): void {
    this.warningCount = this.listedCount = 0;
    this.conditions = this.interruption = undefined;
    this.isStoppable = true;
  }

  /** Gives what forgets the warnings from now on, for work that may be done again. */
  markWarnings(): () => void {
    const { warningCount, listedCount } = this;
    const conditions = this.conditions?.slice();
    return () => void Object.assign(this, { warningCount, listedCount, conditions });
  }

  warn(conditions: readonly Condition[], count = conditions.length): void {
    const kept = (this.conditions ??= []);
    kept.push(...conditions.slice(0, maxConditions - kept.length));
    this.listedCount += count;
  }
}
