import { hasStandIn, HeldStrings } from '../../mysql/held-strings.js';
import type { Dml } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import { parse, type Statement } from '../sql/parse.js';
import { replacing } from '../sql/splice.js';

/** No key is this long, so the router has no use for such a value. */
const longValue = 2 ** 16;

/**
 * An UPDATE with stand-ins for the long values that it assigns, so that those are not copied for each shard. Undefined
 * if it has none. A prepared statement can't take a stand-in.
 */
export function holdAssigned(bound: Bound<Dml>): { bound: Bound<Dml>; release(): void } | undefined {
  const { root, sql } = bound.statement;
  if (root.kind !== 'update' || bound.parameters) return undefined;
  if (sql.length < longValue && !bound.values.some(isLong)) return undefined;
  const long = root.assignments.flatMap(({ value }) => {
    const text = value.kind === 'literal' || value.kind === 'param' ? bound.text(value) : '';
    return isLong(text) && !hasStandIn(text) ? { value, text } : [];
  });
  if (long.length === 0) return undefined;
  const held = new HeldStrings();
  try {
    const edits = long.map(({ value, text }) => replacing(value, ` ${held.hold(Buffer.from(text))} `));
    const shorter = Bound.of(parse(bound.text({ start: 0, end: sql.length }, edits)) as Statement<Dml>);
    shorter.comment = bound.comment;
    return { bound: shorter, release: held.release };
  } catch (error) {
    held.release();
    throw error;
  }
}

function isLong(value: unknown): boolean {
  return (typeof value === 'string' || Buffer.isBuffer(value)) && value.length >= longValue;
}
