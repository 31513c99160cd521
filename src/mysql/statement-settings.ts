import type { Flavor } from './flavor.js';

/** What holds for one SELECT, and leaves its session as it was. */
export interface StatementSettings {
  readonly sqlMode?: string | undefined;
  /** Whether it may sort rows that hold documents or other long values. */
  readonly sortsLongRows?: boolean | undefined;
  /** Whether it has derived tables that may be large. */
  readonly derivesCopies?: boolean | undefined;
  /** Optimizer hints, without the comment around them. */
  readonly hints?: string | undefined;
}

/** MySQL sorts a document along with its row, and fails if they don't fit. It takes the memory only as it needs it. */
const longRowsSortBytes = 2 ** 28;

/** For one derived table. `temptable_max_ram` still bounds those of all sessions together. */
const derivedTableBytes = 2 ** 28;

/** MySQL can't read an empty string in a hint. */
const emptyMode = /sql_mode\s*=\s*''/gi;

/** A hint that holds for the whole statement. */
export const wholeStatementHint = /\b(?:MAX_EXECUTION_TIME|SET_VAR|RESOURCE_GROUP)\s*\((?:'[^']*'|"[^"]*"|[^)'"])*\)/gi;

/** `hintsAt` finds the end of the statement's own SELECT keyword. */
export function withSettings(
  { product }: Flavor,
  sql: string,
  { sqlMode, sortsLongRows, derivesCopies, hints }: StatementSettings,
  hintsAt: (sql: string) => number,
): string {
  const mode = sqlMode !== undefined && `sql_mode = '${sqlMode}'`;
  if (product === 'mariadb') return mode ? `SET STATEMENT ${mode} FOR ${sql}` : sql;
  const variables = [
    mode,
    sortsLongRows && `sort_buffer_size = ${longRowsSortBytes}`,
    derivesCopies && `tmp_table_size = ${derivedTableBytes}`,
  ];
  const own = variables.flatMap((each) => (each ? `SET_VAR(${each})` : []));
  const added = joinedHints(hints ?? '', own.join(' ')).replace(emptyMode, 'sql_mode = 0');
  if (!added) return sql;
  const at = hintsAt(sql);
  // Only the first hint comment counts, so one that is there is joined.
  const [comment = '', written = ''] = /^\s*\/\*\+([^]*?)\*\//.exec(sql.slice(at)) ?? [];
  return `${sql.slice(0, at)} /*+ ${joinedHints(added, written)} */${sql.slice(at + comment.length)}`;
}

/** Leaves out of `later` what `first` has set. The server would ignore it, with a warning that the caller has not earned. */
function joinedHints(first: string, later: string): string {
  if (!first || !later) return first || later;
  const subjectOf = (hint: string): string | undefined => /^(SET_VAR\W+)?(\w+)/i.exec(hint)?.[2]?.toLowerCase();
  const taken = new Set(first.match(wholeStatementHint)?.map(subjectOf));
  return `${first} ${later.replace(wholeStatementHint, (hint) => (taken.has(subjectOf(hint)) ? '' : hint))}`;
}

/** The dates that a step copies to a table of the server's own: those of columns, or also those that MIN and MAX give. */
export type DateCopying = 'none' | 'stored' | 'computed';

/** Takes out of a mode, or of hints that set one, ONLY_FULL_GROUP_BY and what would turn a copied date into zero. */
export function withoutModes(text: string, dates: DateCopying): string {
  const lenient = text.replace(/ONLY_FULL_GROUP_BY,?|,?\bANSI\b/gi, '');
  return dates === 'none' ? lenient : lenient.replace(/NO_ZERO_(IN_)?DATE,?|,?\bTRADITIONAL\b/gi, '');
}

/** The mode for a step. A stored date is copied as bytes, but a computed one is checked against the calendar. */
export function stepMode(mode: string, dates: DateCopying): string {
  return [dates === 'computed' ? 'ALLOW_INVALID_DATES' : '', withoutModes(mode, dates)].filter(Boolean).join();
}
