import type { Value } from '../../mysql/quote.js';
import type { Node, Table } from '../catalog/table.js';
import type { Bound } from '../sql/bound.js';
import type { Edit } from '../sql/splice.js';
import type { Target } from './colocation.js';
import type { Prepared } from './prepared.js';

/** SQL for one source. */
export interface Command {
  readonly source: string;
  /** The physical tables that it uses, for errors, metrics and `explain`. */
  readonly nodes: readonly Node[];
  readonly sql: string;
  /** Makes it a prepared statement. */
  readonly values?: readonly Value[] | undefined;
  /** Set for a read that may call a stored function, whose writes must be committed too. */
  readonly mayWrite?: boolean;
}

/** A command that changes rows. */
export interface Write extends Command {
  /** The logical tables that it changes, each with the shard, or the copy, that it writes to. */
  readonly changes: readonly { readonly table: Table; readonly shard: number }[];
}

/** The whole statement as one target runs it. Under `execute`, and with no `extra` edits, it stays a prepared statement. */
export function commandFor(
  bound: Bound,
  { statement, rewriter }: Prepared,
  target: Target,
  extra?: readonly Edit[],
): Command {
  const { sql, root } = statement;
  const edits = rewriter.edits(bound, target.nodes);
  const span = { start: sql.startsWith('/*') ? 0 : root.start, end: root.end };
  const sent = extra ? { sql: bound.text(span, [...edits, ...extra]) } : bound.sendable(span, edits);
  return {
    source: target.source,
    nodes: [...target.nodes.values()],
    sql: bound.comment + sent.sql,
    values: sent.values,
  };
}

/** Copies the fields one by one, since a spread costs as much as the rest of a simple write's planning. */
export function writeOf({ source, nodes, sql, values }: Command, changes: Write['changes']): Write {
  return { source, nodes, sql, values, changes };
}
