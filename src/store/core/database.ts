import { hasCode, messageOf, SegmintError } from '../../errors.js';
import { sleep, withDeadline } from '../../waiting.js';
import { type Dialect, type Parameter, type Row, type Session, TryAgain } from '../dialects/dialect.js';
import { ConnectionGate, type Ending } from './connection-gate.js';

const ATTEMPT_TIMEOUT_MS = 2000;
const PROBE_TIMEOUT_MS = 300;
const MAX_BACKOFF_MS = 100;
/** Both must be used up, since the time may have passed in a stall of this process. */
const RETRY_A_FAILURE = { forMs: 4000, attempts: 2 };
/** A loss shows that the database is healthy, so it is tried for nearly as long as callers wait. */
const RETRY_A_LOSS = { forMs: 9000, attempts: 10 };

/** Another writer came first. The work starts again from a fresh read. */
export class Contention extends TryAgain {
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
  readonly #gate = new ConnectionGate();
  /** Those of attempts that ended in time. Making a signal for each lease would cost an ordered tag some of its rate. */
  readonly #spareControllers: AbortController[] = [];
  #probing: Promise<unknown> | undefined;
  #failure = { message: '', atMs: -Infinity };

  constructor(dialect: Dialect) {
    this.dialect = dialect;
  }

  /** Why an attempt failed a moment ago, even if its work is still being retried. */
  get recentFailure(): string | undefined {
    return performance.now() - this.#failure.atMs < RETRY_A_FAILURE.forMs ? this.#failure.message : undefined;
  }

  /**
   * `work` must be safe to repeat: an attempt that failed or timed out may have committed. It must not call `run`,
   * since it may hold the only connection.
   */
  async run<T>(work: (sql: Session) => Promise<T>, { isUrgent = false } = {}): Promise<T> {
    const startedMs = performance.now();
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#attempt(work, isUrgent);
      } catch (cause) {
        if (isAnswer(cause)) throw cause;
        if (!(cause instanceof Contention)) this.#failure = { message: messageOf(cause), atMs: performance.now() };
        const { forMs, attempts } = cause instanceof TryAgain ? RETRY_A_LOSS : RETRY_A_FAILURE;
        const isLate = performance.now() - startedMs >= forMs && attempt >= attempts;
        if (isLate || cause instanceof TypeError || ['refused', 'denied'].includes(this.dialect.kindOf(cause))) {
          const message = `The store ${this.dialect.location} can't be used: ${messageOf(cause)}`;
          throw new SegmintError('SEGMINT_UNAVAILABLE', message, { cause });
        }
      }
      // The jitter stays at the longest wait too, or rivals would retry in step.
      await sleep(Math.min(2 ** attempt, MAX_BACKOFF_MS) * (0.5 + Math.random()));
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

  /** The rows of a table that may not be there, or that this user may not see. */
  rowsIfPresent(sql: Session, statement: string): Promise<Row[] | undefined> {
    return sql.rows(statement).catch((error: unknown) => {
      // To a user with rights on named tables only, a missing table is a forbidden one.
      if (['missing-table', 'denied'].includes(this.dialect.kindOf(error))) return undefined;
      throw error;
    });
  }

  async close(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort(new SegmintError('SEGMINT_CLOSED', 'The store was used after close()'));
    await this.dialect.close();
  }

  async #attempt<T>(work: (sql: Session) => Promise<T>, isUrgent: boolean, timeoutMs = ATTEMPT_TIMEOUT_MS): Promise<T> {
    const place = await this.#gate.enter(isUrgent);
    let ending: Ending = 'dropped';
    try {
      this.#closing.signal.throwIfAborted();
      const controller = this.#spareControllers.pop() ?? new AbortController();
      const outcome = await withDeadline(
        timeoutMs,
        (signal) =>
          this.dialect.session(signal, async (sql) => {
            try {
              return { result: await work(sql) };
            } catch (error) {
              // These leave the connection sound. Any other failure drops it, which is how a new primary is found.
              if (isAnswer(error) || error instanceof TryAgain || this.#isLocked(error)) return { error };
              throw error;
            }
          }),
        controller,
      );
      this.#spareControllers.push(controller);
      ending = 'error' in outcome && this.#isLocked(outcome.error) ? 'stalled' : 'done';
      if ('error' in outcome) throw outcome.error;
      return outcome.result;
    } catch (error) {
      if (timeoutMs > PROBE_TIMEOUT_MS && hasCode(error, 'SEGMINT_UNAVAILABLE')) await this.#dropSilentConnections();
      throw error;
    } finally {
      this.#gate.leave(place, ending);
    }
  }

  #isLocked(error: unknown): boolean {
    return this.dialect.kindOf(error) === 'locked';
  }

  /** A server that vanishes leaves every idle connection silent. Trying them all at once costs one short wait. */
  #dropSilentConnections(): Promise<unknown> {
    const probe = (): Promise<unknown> =>
      this.#attempt((sql) => sql.rows('SELECT 1 AS alive'), false, PROBE_TIMEOUT_MS);
    this.#probing ??= Promise.allSettled(Array.from({ length: this.#gate.idle }, probe)).finally(
      () => (this.#probing = undefined),
    );
    return this.#probing;
  }
}
