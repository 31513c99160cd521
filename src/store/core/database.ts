import pRetry, { type RetryContext } from 'p-retry';
import { hasCode, messageOf, SegmintError } from '../../errors.js';
import { sleep, withDeadline } from '../../waiting.js';
import { type Dialect, MAX_CONNECTIONS, type Parameter, type Session } from '../dialects/dialect.js';

const ATTEMPT_TIMEOUT_MS = 2000;
const PROBE_TIMEOUT_MS = 300;
const MAX_BACKOFF_MS = 100;
/** Both must be used up, since the time may have passed in a stall of this process. */
const RETRY_A_FAILURE = { forMs: 4000, attempts: 2 };
/** A loss shows that the database is healthy, so it is tried for nearly as long as callers wait. */
const RETRY_A_LOSS = { forMs: 9000, attempts: 10 };

/** Another writer came first. The work starts again from a fresh read. */
export class Contention extends Error {
  constructor(what: string) {
    super(`other writers kept changing ${what}`);
  }
}

function isAnswer(error: unknown): boolean {
  return error instanceof SegmintError && error.code !== 'SEGMINT_UNAVAILABLE';
}

/** Runs work on the store's database, and retries it with jitter up to a deadline. */
export class Database {
  readonly dialect: Dialect;
  readonly #closing = new AbortController();
  #probing: Promise<unknown> | undefined;

  constructor(dialect: Dialect) {
    this.dialect = dialect;
  }

  /** `work` must be safe to repeat: an attempt that failed or timed out may have committed. */
  async run<T>(work: (sql: Session) => Promise<T>): Promise<T> {
    const startedMs = performance.now();
    const shouldRetry = async ({ error, attemptNumber }: RetryContext): Promise<boolean> => {
      if (isAnswer(error) || ['refused', 'denied'].includes(this.dialect.kindOf(error))) return false;
      const { forMs, attempts } = error instanceof Contention ? RETRY_A_LOSS : RETRY_A_FAILURE;
      if (performance.now() - startedMs >= forMs && attemptNumber >= attempts) return false;
      // p-retry's own jitter vanishes at its longest wait, and rivals would then retry in step.
      await sleep(Math.min(2 ** attemptNumber, MAX_BACKOFF_MS) * (0.5 + Math.random()));
      return true;
    };
    try {
      return await pRetry(() => this.#attempt(work), { retries: Infinity, minTimeout: 0, shouldRetry });
    } catch (cause) {
      if (isAnswer(cause)) throw cause;
      const message = `The store ${this.dialect.location} can't be used: ${messageOf(cause)}`;
      throw new SegmintError('SEGMINT_UNAVAILABLE', message, { cause });
    }
  }

  /** Runs an INSERT or a CREATE, and says whether it was this call that made the thing. */
  async create(sql: Session, statement: string, parameters?: readonly Parameter[]): Promise<boolean> {
    try {
      await sql.change(statement, parameters);
      return true;
    } catch (error) {
      if (this.dialect.kindOf(error) === 'duplicate') return false;
      throw error;
    }
  }

  insert(sql: Session, table: string, row: Record<string, Parameter>): Promise<boolean> {
    const columns = Object.keys(row);
    const statement = `INSERT INTO ${table} (${columns.join(', ')}) VALUES (${columns.map(() => '?').join(', ')})`;
    return this.create(sql, statement, Object.values(row));
  }

  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort(new SegmintError('SEGMINT_CLOSED', 'The store was used after close()'));
    await this.dialect.close();
  }

  async #attempt<T>(work: (sql: Session) => Promise<T>): Promise<T> {
    this.#closing.signal.throwIfAborted();
    const outcome = await withDeadline(ATTEMPT_TIMEOUT_MS, (signal) =>
      this.dialect.session(signal, async (sql) => {
        try {
          return { result: await work(sql) };
        } catch (error) {
          // These leave the connection sound. Any other failure drops it, which is how a new primary is found.
          if (isAnswer(error) || error instanceof Contention) return { error };
          throw error;
        }
      }),
    ).catch(async (error: unknown) => {
      if (hasCode(error, 'SEGMINT_UNAVAILABLE')) await this.#dropSilentConnections();
      throw error;
    });
    if ('error' in outcome) throw outcome.error;
    return outcome.result;
  }

  /** A server that vanishes leaves every pooled connection silent. Trying them all at once costs one short wait. */
  #dropSilentConnections(): Promise<unknown> {
    const probe = (): Promise<unknown> =>
      withDeadline(PROBE_TIMEOUT_MS, (signal) =>
        this.dialect.session(signal, (sql) => sql.rows('SELECT version FROM segmint_migrations')),
      );
    this.#probing ??= Promise.allSettled(Array.from({ length: MAX_CONNECTIONS }, probe)).finally(
      () => (this.#probing = undefined),
    );
    return this.#probing;
  }
}
