import { hasStandIn, HeldStrings, quotedBytes } from '../../mysql/held-strings.js';
import type { Dml, Expr } from '../sql/ast.js';
import { Bound } from '../sql/bound.js';
import { boundForExecute } from '../sql/parameters-as-text.js';
import { parse, type Statement } from '../sql/parse.js';
import { replacing } from '../sql/splice.js';

/** No key is this long, so the router has no use for such a value. */
const longValue = 2 ** 16;

/**
 * An UPDATE with stand-ins for the long values that it assigns, so that those are not copied for each shard. Undefined
 * if it has none.
 */
export function holdAssigned(bound: Bound<Dml>): { bound: Bound<Dml>; release(): void } | undefined {
  const { root, sql } = bound.statement;
  if (root.kind !== 'update' || (sql.length < longValue && !bound.values.some(isLong))) return undefined;
  const held = new HeldStrings();
  const standInFor = (value: Expr): string | undefined => {
    if (value.kind !== 'literal' && value.kind !== 'param') return undefined;
    const given = value.kind === 'param' ? bound.values[value.index] : undefined;
    // In hexadecimal it might no longer fit in a packet.
    if (Buffer.isBuffer(given) && isLong(given)) return `_binary ${held.hold(quotedBytes(given))}`;
    const text = bound.text(value);
    return isLong(text) && !hasStandIn(text) ? held.hold(Buffer.from(text)) : undefined;
  };
  try {
    const edits = root.assignments.flatMap(({ value }) => {
      const standIn = standInFor(value);
      return standIn ? replacing(value, ` ${standIn} `) : [];
    });
    if (edits.length === 0) return undefined;
    const { sql: text, values } = bound.sendable({ start: 0, end: sql.length }, edits);
    const statement = parse(text) as Statement<Dml>;
    const shorter = values ? boundForExecute(statement, values) : Bound.of(statement);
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
