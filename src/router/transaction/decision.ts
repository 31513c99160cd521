import { randomUUID } from 'node:crypto';
import { isMysqlError } from '../../mysql/errors.js';
import { quoteValue } from '../../mysql/quote.js';
import type { LinkSource } from '../backend/link.js';
import type { Branch } from './branch.js';

/** Marks a branch as Segmint's, and gives the version of its identifier. */
export const xidFormat = 0x53470001;

const createDecisions = `CREATE TABLE IF NOT EXISTS segmint_decisions (
  id VARBINARY(64) PRIMARY KEY, sources TEXT NOT NULL
) ENGINE = InnoDB`;

/** The row, on a transaction's first source, whose commit decides its branches on the others. */
export class Decision {
  /** The decider's mark, then the time, so that old decisions sort first. */
  readonly id: string;
  #recorded: string | undefined;

  constructor(decider: LinkSource) {
    const random = randomUUID();
    this.id = decisionPrefix(decider, Date.now()) + random.slice(0, 8) + random.slice(-12);
  }

  isRecorded(others: readonly Branch[]): boolean {
    return this.#recorded === namesOf(others);
  }

  /** Writes the row in the decider's transaction. It names the sources whose branches will be prepared. */
  async record(decider: Branch, others: readonly Branch[]): Promise<void> {
    const names = namesOf(others);
    const verb = this.#recorded ? 'REPLACE' : 'INSERT';
    await withDecisions(decider, `${verb} INTO segmint_decisions VALUES ('${this.id}', ${quoteValue(names)})`);
    this.#recorded = names;
  }
}

function namesOf(branches: readonly Branch[]): string {
  return JSON.stringify(branches.map(({ link }) => link.source.name));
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

/** Runs SQL on the table of decisions, which is made on first use. */
export function withDecisions(branch: Branch, sql: string): Promise<unknown> {
  return branch.query(sql).catch(async (error) => {
    if (!isMysqlError(error, 'ER_NO_SUCH_TABLE')) throw error;
    await branch.link.source.control(createDecisions);
    return branch.query(sql);
  });
}
