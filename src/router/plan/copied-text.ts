import type { Table } from '../catalog/table.js';
import type { Dml, Insert, Span } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { callsAny, setsLastInsertId, volatileFunctions } from '../sql/functions.js';
import { outermost } from '../sql/portable.js';
import { type Edit, replacing } from '../sql/splice.js';
import type { Analysis } from './analysis.js';
import { dividedLists } from './own-values.js';
import type { Prepared } from './prepared.js';
import { writtenRefs } from './rewriter.js';
import type { Routes } from './routes.js';

/** So little is not worth measuring closely. */
const fewCharacters = 2 ** 13;
/** Below this, it is not worth placing each key of a list. */
const roughBytes = 2 ** 20;

/** What a statement's text takes once it is written out for each shard. */
export interface CopiedText {
  readonly bytes: number;
  readonly shards: number;
}

/** For a read or a write, before it is planned. Undefined if it is short, or goes to one shard. */
export function copiedText(bound: Bound<Dml>, { analysis }: Prepared, routes: Routes): CopiedText | undefined {
  const { root } = bound.statement;
  let shards = 1;
  let target: Table | undefined;
  for (const [ref, { length }] of routes) {
    if (length === 1) continue;
    if (root.kind === 'insert' && ref.node === root.table) target = ref.table;
    // Any one copy of a broadcast table serves a read.
    else if (ref.table.kind !== 'broadcast' || writtenRefs(root, analysis).includes(ref))
      shards = Math.max(shards, length);
  }
  const bytes =
    (shards > 1 ? bytesToFindRows(bound, analysis, routes, shards) : 0) +
    (target && root.kind === 'insert' ? bytesToInsert(bound, root, target) : 0);
  return bytes > 0 ? { bytes, shards: Math.max(shards, target?.nodes.length ?? 1) } : undefined;
}

/** For copies of the whole statement. */
export function bytesOfCopies(bound: Bound, copies: number): number {
  return copies > 1 ? bytesOf(bound, bound.text(wholeOf(bound)), copies) : 0;
}

/** The shards that an INSERT reads are sent only its queries. */
function bytesToFindRows(bound: Bound<Dml>, analysis: Analysis, routes: Routes, shards: number): number {
  const { root } = bound.statement;
  const spans = root.kind === 'insert' ? outermost(root, (node) => node.kind === 'query') : [wholeOf(bound)];
  const textOf = (parts: readonly Span[], edits?: Edit[]): string =>
    parts.map((part) => bound.text(part, edits)).join('');
  const bytes = bytesOf(bound, textOf(spans), shards);
  if (bytes < roughBytes) return bytes;
  const lists = dividedLists(analysis, bound, routes);
  if (lists.length === 0) return bytes;
  const rest = textOf(
    spans,
    lists.map((list) => replacing(list, '')),
  );
  return bytesOf(bound, rest, shards) + bytesOf(bound, textOf(lists), 1);
}

/** A split table's shards divide the rows. What stands around those is repeated, for each row if they must go one by one. */
function bytesToInsert(bound: Bound, root: Insert, { kind, nodes }: Table): number {
  const { rows, query, onDuplicate } = root;
  const copies = kind === 'broadcast' ? nodes.length : 1;
  const whole = bytesOfCopies(bound, copies);
  const [first = query, last = query] = [rows[0], rows.at(-1)];
  if (!first || !last || rows.length === 1) return whole;
  const around = bound.text(wholeOf(bound), [replacing({ start: first.start, end: last.end }, '')]);
  const count = query ? nodes.length : rows.length;
  if (around.length * count * copies < fewCharacters) return whole;
  const { sql } = bound.statement;
  const goApart = callsAny(onDuplicate, volatileFunctions) || (/last_insert_id/i.test(sql) && setsLastInsertId(root));
  return whole + bytesOf(bound, around, goApart ? count * copies : Math.min(count, nodes.length / copies));
}

function wholeOf({ statement }: Bound): Span {
  return { start: 0, end: statement.sql.length };
}

function bytesOf({ statement, comment }: Bound, text: string, copies: number): number {
  const characters = (comment.length + text.length) * copies;
  if (characters < fewCharacters) return 0;
  // One character outside Latin-1 makes V8 keep all of a text, and each part of it, at two bytes a character.
  return [statement.sql, comment, text].some((each) => /[^\0-\xff]/.test(each)) ? 2 * characters : characters;
}
