import { quoteName } from '../../mysql/quote.js';
import { withoutSafeUpdates } from '../../mysql/safe-updates.js';
import type { Call } from '../execute/call.js';
import type { Ref } from '../plan/analysis.js';
import type { Write } from '../plan/command.js';
import type { Prepared } from '../plan/prepared.js';
import type { Assignment, Change, Span } from '../sql/ast.js';
import type { Edit } from '../sql/splice.js';
import { findAll } from '../sql/walk.js';
import { mayDiffer } from './copies.js';

interface KeyedWrite {
  readonly ref: Ref;
  /** Those of the statement's assignments that are to this table. */
  readonly assignments: readonly Assignment[];
  readonly shard: number;
  /** Put the values that were selected in place of their expressions. */
  readonly values: readonly Edit[];
  readonly condition: string;
}

export function shardsCanSort(orderBy: Change['orderBy']): boolean {
  return findAll(orderBy, 'query').length === 0 && !mayDiffer(orderBy);
}

/** An UPDATE or DELETE cut down to one shard of one table, with `condition` in place of its joins and WHERE. */
export function writeByKey(
  call: Call,
  prepared: Prepared<Change>,
  { ref, assignments, shard, values, condition }: KeyedWrite,
): Write {
  const { kind, ignore, orderBy, returning } = prepared.statement.root;
  const { table } = ref;
  const node = table.nodes[shard]!;
  const name = quoteName(node.table);
  const edits: Edit[] = [...values];
  for (const [{ start, table: qualifier }, owner] of prepared.analysis.owners) {
    if (qualifier && owner === ref) edits.push({ start, end: qualifier.end, text: name });
  }
  for (const item of returning.filter(({ alias, expr }) => !alias && expr.kind !== 'column')) {
    if (!findAll(item, 'column').some((column) => column.table)) continue;
    edits.push({ start: item.end, end: item.end, text: ` AS ${quoteName(call.text(item).slice(0, 255))}` });
  }
  const list = (spans: readonly Span[]): string => spans.map((span) => call.text(span, edits)).join(', ');
  const clauses = [
    kind.toUpperCase(),
    ignore && 'IGNORE',
    kind === 'update' ? `${name} SET ${list(assignments)}` : `FROM ${name}`,
    `WHERE ${condition}`,
    orderBy.length > 0 && shardsCanSort(orderBy) && `ORDER BY ${list(orderBy)}`,
    returning.length > 0 && `RETURNING ${list(returning)}`,
  ];
  const sql = clauses.filter(Boolean).join(' ');
  return alwaysSafe(call, { source: node.source, nodes: [node], sql, changes: [{ table, shard }] });
}

/** `sql_safe_updates` is for the caller's conditions, not for those that the router puts in their place. */
export function alwaysSafe({ shards }: Call, write: Write): Write {
  const { flavor } = shards.sources.get(write.source);
  return { ...write, sql: withoutSafeUpdates(flavor, write.sql) };
}
