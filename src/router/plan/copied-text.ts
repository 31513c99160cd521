import type { Dml, Insert } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';
import { callsAny, setsLastInsertId, volatileFunctions } from '../sql/functions.js';
import { replacing } from '../sql/splice.js';
import type { Prepared } from './prepared.js';
import { writtenRefs } from './rewriter.js';
import type { Routes } from './routes.js';

/** So little is not worth measuring closely. */
const fewCharacters = 2 ** 13;

/** What a statement's text takes once it is written out for each shard. */
export interface CopiedText {
  readonly bytes: number;
  readonly shards: number;
}

/** For a read or a write, before it is planned. Undefined if it is short, or goes to one shard. */
export function copiedText(bound: Bound<Dml>, { analysis }: Prepared, routes: Routes): CopiedText | undefined {
  const { root } = bound.statement;
  let shards = 1;
  let dividing = 1;
  for (const [ref, { length }] of routes) {
    if (length === 1) continue;
    const isWritten = writtenRefs(root, analysis).includes(ref);
    // Any one copy of a broadcast table serves a read, and the rows of an INSERT are divided among the shards.
    if (ref.table.kind === 'broadcast') shards = Math.max(shards, isWritten ? length : 1);
    else if (isWritten && root.kind === 'insert' && !root.query) dividing = Math.min(length, root.rows.length);
    else shards = Math.max(shards, length);
  }
  if (shards === 1 && dividing === 1) return undefined;
  const bytes =
    bytesOfCopies(bound, shards) + (root.kind === 'insert' ? bytesAroundRows(bound, root, shards, dividing) : 0);
  return bytes > 0 ? { bytes, shards: Math.max(shards, dividing) } : undefined;
}

/** For copies of the whole statement. */
export function bytesOfCopies(bound: Bound, copies: number): number {
  return copies > 1 ? bytesOf(bound, bound.text({ start: 0, end: bound.statement.sql.length }), copies) : 0;
}

/** What stands around the rows is repeated for each shard, or for each row if they must go one by one. */
function bytesAroundRows(bound: Bound, root: Insert, shards: number, dividing: number): number {
  const { rows, onDuplicate } = root;
  const [first, last] = [rows[0], rows.at(-1)];
  if (!first || !last || first === last) return 0;
  const { sql } = bound.statement;
  const around = bound.text({ start: 0, end: sql.length }, [replacing({ start: first.start, end: last.end }, '')]);
  if (around.length * rows.length * shards < fewCharacters) return 0;
  const goApart = callsAny(onDuplicate, volatileFunctions) || (/last_insert_id/i.test(sql) && setsLastInsertId(root));
  return bytesOf(bound, around, goApart ? rows.length * shards : dividing);
}

function bytesOf({ statement, comment }: Bound, text: string, copies: number): number {
  const characters = (comment.length + text.length) * copies;
  if (characters < fewCharacters) return 0;
  // One character outside Latin-1 makes V8 keep all of a text, and each part of it, at two bytes a character.
  return [statement.sql, comment, text].some((each) => /[^\0-\xff]/.test(each)) ? 2 * characters : characters;
}
