import { SegmintError } from '../../errors.js';
import type { Database } from '../core/database.js';
import type { Row, Session } from '../dialects/dialect.js';

// `moved_to` closes a store to nodes, and they quote it in their errors. Both ends of a move carry the move's ID in it.
const GATE = /\((left|arriving) in move ([\da-f-]{36})\)$/;

/** The store record at one end of a move. */
export interface MoveEnd {
  readonly kind: 'open' | 'left' | 'arriving';
  readonly moveId: string | undefined;
  readonly record: Row;
}

export function leftGate(location: string, moveId: string): string {
  return `${location.slice(0, 400)} (left in move ${moveId})`;
}

export function arrivingGate(moveId: string): string {
  return `this database only in part. Run the same "segmint store move" again (arriving in move ${moveId})`;
}

/** Undefined for a database that holds no store. */
export async function readMoveEnd({ dialect }: Database, sql: Session): Promise<MoveEnd | undefined> {
  const statement = `SELECT s.*, ${dialect.readOnlySql} AS read_only FROM segmint_store s`;
  const [record] = await sql.rows(statement).catch((error: unknown) => {
    if (dialect.kindOf(error) === 'missing-table') return [];
    throw error;
  });
  if (!record) return undefined;
  if (Number(record.read_only) !== 0) throw new Error('the server is read-only');
  if (!record.moved_to) return { kind: 'open', moveId: undefined, record };
  const [, kind, moveId] = GATE.exec(String(record.moved_to)) ?? [];
  if (!kind) throw refusal(`${dialect.location} was closed by hand, as moved to ${record.moved_to}`);
  return { kind: kind as MoveEnd['kind'], moveId, record };
}

export function refusal(message: string): SegmintError {
  return new SegmintError('SEGMINT_CONFLICT', message);
}
