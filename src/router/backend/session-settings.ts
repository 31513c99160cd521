import { capabilities } from '../../mysql/protocol/constants.js';

/** A client's capabilities that change what its statements mean. A connection can't change them once it is open. */
export const meaningfulCapabilities = capabilities.foundRows | capabilities.ignoreSpace;

/** What a connection must be set to for one caller's statements. Immutable. */
export class SessionSettings {
  /** A new connection's, and those of the router's own SQL. */
  static readonly initial = new SessionSettings(meaningfulCapabilities);
  readonly capabilities: number;
  /** The variables that differ from a new connection's, each with its value as SQL. */
  readonly variables: ReadonlyMap<string, string>;
  /** Equal for equal settings. */
  readonly key: string;

  constructor(capabilities: number, variables: ReadonlyMap<string, string> = new Map()) {
    this.capabilities = capabilities & meaningfulCapabilities;
    this.variables = variables;
    this.key = JSON.stringify([this.capabilities, ...variables]);
  }

  /** The SQL that changes a connection from `earlier` to these. */
  sqlFrom(earlier: SessionSettings): string {
    const dropped = [...earlier.variables.keys()].filter((name) => !this.variables.has(name));
    const changed = [...this.variables].filter(([name, value]) => earlier.variables.get(name) !== value);
    const items = [
      ...dropped.map((name) => `${name} = DEFAULT`),
      ...changed.map(([name, value]) => `${name} = ${value}`),
    ];
    return items.length > 0 ? `SET ${items.join(', ')}` : 'DO 0';
  }
}

/** For whom connections are borrowed: one session, or the router itself. */
export class Borrower {
  /** Each connection is brought to these before its next statement. */
  settings: SessionSettings;
  /** The warnings that came with the caller's own rows. Its session sets this back for each statement. */
  warningCount = 0;

  constructor(settings: SessionSettings) {
    this.settings = settings;
  }
}
