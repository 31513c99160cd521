import { randomUUID } from 'node:crypto';
import { quoteValue } from '../../mysql/quote.js';
import type { LinkSource } from '../backend/link.js';
import type { Branch } from './branch.js';
import { withOwnTables } from './own-tables.js';
import { tallySql } from './tallies.js';

/** Marks a branch as Segmint's, and gives the version of its identifier. */
export const xidFormat = 0x53470001;

/** The row, on a transaction's first source, whose commit decides its branches on the others. */
export class Decision {
  /** The decider's mark, then the time, so that old decisions sort first. */
  readonly id: string;
  /** Stands for the commit in the tallies. */
  readonly #token: bigint;
  /** The other sources that the row names. */
  #recorded: string[] = [];

  constructor(decider: LinkSource) {
    const uuid = randomUUID();
    const random = uuid.slice(0, 8) + uuid.slice(-12);
    this.id = decisionPrefix(decider, Date.now()) + random;
    this.#token = BigInt(`0x${random.slice(0, 16)}`);
  }

  isRecorded(others: readonly Branch[]): boolean {
    return this.#recorded.length === others.length;
  }

  /** Writes the row and the tallies in the decider's transaction. `others` are to be prepared, and can only grow. */
  async record(decider: Branch, others: readonly Branch[]): Promise<void> {
    if (this.isRecorded(others)) return;
    const names = others.map(({ source }) => source);
    const row = `segmint_decisions VALUES ('${this.id}', ${quoteValue(JSON.stringify(names))})`;
    const untallied = names.filter((name) => !this.#recorded.includes(name));
    await withOwnTables(decider.link.source, (again) => {
      const verb = again || this.#recorded.length > 0 ? 'REPLACE' : 'INSERT';
      return decider.query(`${verb} INTO ${row}; ${tallySql(untallied, this.#token)}`);
    });
    this.#recorded = names;
  }

  /** Adds the commit to the tallies of one of the others, and prepares it. */
  async prepare(branch: Branch, decider: Branch): Promise<void> {
    const peers = [decider.source, ...this.#recorded.filter((name) => name !== branch.source)];
    const sql = `${tallySql(peers, this.#token)}; XA END ${branch.xid}; XA PREPARE ${branch.xid}`;
    await withOwnTables(branch.link.source, () => branch.query(sql));
  }
}

export function decisionPrefix(decider: LinkSource, timeMs: number): string {
  return decider.mark + timeMs.toString(16).padStart(12, '0');
}

export function xidOf(decisionId: string, source: LinkSource): string {
  return `'${decisionId}', '${source.mark}', ${xidFormat}`;
}

/** Fails while the coordinator still holds the decision. */
export async function wasCommitted(decider: LinkSource, id: string): Promise<boolean> {
  const rows = await decider.control<unknown[]>(
    `SELECT 1 FROM segmint_decisions WHERE id = ${quoteValue(id)} FOR UPDATE NOWAIT`,
  );
  return rows.length > 0;
}
