import { createHash } from 'node:crypto';
import { hasCode, messageOf } from '../../errors.js';
import { quoteValue } from '../../mysql/quote.js';
import type { Source } from '../../router/backend/source.js';
import type { Phase, ReshardState } from '../../router/catalog/reshard-state.js';
import { leaseMs } from '../../router/fencing/freshness.js';
import { Hold, isBusy } from '../../mysql/reshard-connection.js';
import { type Job, jobOf } from '../../router/fencing/job.js';
import type { Runtime } from '../../router/session/runtime.js';
import { sleep } from '../../waiting.js';
import { changeState, conflict, currentTable, expectPhase, type RunOptions } from './state.js';

/** A runner that is silent this long loses its connections, and so the job. */
const silenceSeconds = 5;
const pingMs = 1000;
const retryMs = 500;

/**
 * The one process that drives a table's job. It holds a user lock on each source that it changes, and runs its DDL on
 * that same connection, so a runner that has been replaced has nothing left to do harm with.
 */
export class Runner {
  readonly runtime: Runtime;
  readonly name: string;
  readonly patienceMs: number;
  readonly say: (line: string) => void;
  readonly #holds = new Map<Source, Hold>();
  #jobId: string | undefined;
  #progressedAtMs = performance.now();

  /** Runs `work`, which must be able to start again from the stored state, through outages of the sources. */
  static async run<T>(
    runtime: Runtime,
    name: string,
    options: RunOptions,
    work: (runner: Runner) => Promise<T>,
  ): Promise<T> {
    const runner = new Runner(runtime, name, options);
    const pings = setInterval(() => runner.#holds.forEach((hold) => hold.ping()), pingMs);
    try {
      for (;;) {
        try {
          await runner.on(runtime.sources.first);
          return await work(runner);
        } catch (error) {
          if (!isPassing(error) || performance.now() - runner.#progressedAtMs > runner.patienceMs) throw error;
          runner.say(`Will try again: ${messageOf(error)}`);
        } finally {
          for (const hold of runner.#holds.values()) hold.link.destroy();
          runner.#holds.clear();
        }
        await sleep(retryMs);
      }
    } finally {
      clearInterval(pings);
    }
  }

  private constructor(runtime: Runtime, name: string, { onProgress = () => {}, patienceMs = 120_000 }: RunOptions) {
    this.runtime = runtime;
    this.name = name;
    this.say = onProgress;
    this.patienceMs = patienceMs;
  }

  /** The connection that holds the job on a source. */
  async on(source: Source): Promise<Hold> {
    const held = this.#holds.get(source);
    if (held) return held;
    const hold = await Hold.open(source);
    this.#holds.set(source, hold);
    const key = createHash('sha256')
      .update(`${source.name}/${source.database}/${this.name}`)
      .digest('hex')
      .slice(0, 32);
    const [, [row]] = await hold.query<[unknown, unknown[][]]>(
      `SET wait_timeout = ${silenceSeconds}; SELECT GET_LOCK('segmint_runner_${key}', ${silenceSeconds + 2})`,
    );
    if (Number(row![0]) !== 1) throw conflict(`Another process is running the reshard of ${this.name}`);
    // A runner that replaced this one would have taken the first source's lock first.
    await this.#holds.get(this.runtime.sources.first)!.query('DO 1');
    return hold;
  }

  /** The job as it is recorded now, if there is one. Fails if the one that this runner knew is gone. */
  async job(): Promise<Job | undefined> {
    const table = await currentTable(this.runtime, this.name);
    if ((this.#jobId ??= table.reshard?.job) !== table.reshard?.job) {
      throw conflict(`The reshard of ${this.name} was ended by another command`);
    }
    return table.reshard && jobOf(this.runtime, table);
  }

  async jobIn(...phases: Phase[]): Promise<Job> {
    const job = await this.job();
    if (!job) throw conflict(`${this.name} is not being resharded`);
    expectPhase(this.name, job.state, ...phases);
    return job;
  }

  /** Moves the job on from the phase that it has in `job`. */
  async advance(job: Job, changes: Partial<ReshardState>): Promise<Job> {
    const table = await changeState(job, (state) => (expectPhase(this.name, state, job.state.phase), changes));
    this.progressed();
    return jobOf(this.runtime, table);
  }

  /** Notes that work got done, and stops if another command has begun a rollback. */
  progressed(job?: Job): void {
    this.#progressedAtMs = performance.now();
    const state = this.runtime.catalog.layout.tables.get(this.name)?.reshard;
    if (job && state) expectPhase(this.name, state, job.state.phase);
  }

  /** Returns once every router has seen the record as it is now, or has stopped trusting its own. */
  outwaitRouters(): Promise<void> {
    return sleep(leaseMs * 1.1);
  }

  /** Repeats an attempt to take locks that applications use. `round` counts from 0. */
  async insist<T>(job: Job, what: string, attempt: (round: number) => Promise<T>): Promise<T> {
    const deadlineMs = performance.now() + this.patienceMs;
    for (let round = 0; ; round++) {
      try {
        return await attempt(round);
      } catch (error) {
        if (!isBusy(error)) throw error;
      }
      const waiting = `an open or prepared transaction on ${what}`;
      if (performance.now() > deadlineMs)
        throw conflict(`Gave up waiting for ${waiting}. Run the command again when it has ended`);
      if (round % 8 === 2) this.say(`Waiting for ${waiting}`);
      await sleep(Math.min(150 * (round + 1), 750));
      this.progressed(job);
    }
  }

  /** Runs DDL on a table that applications have stopped using. */
  async ddl(job: Job, source: Source, table: string, sql: string): Promise<void> {
    const hold = await this.on(source);
    await this.insist(job, `${source.name}.${table}`, () =>
      hold.query(`SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1; ${sql}`),
    );
  }

  /** Removes the job's progress and its place in the record. */
  async end(job: Job): Promise<void> {
    await this.runtime.sources.first.control(`DELETE FROM segmint_reshards WHERE job = ${quoteValue(job.state.job)}`);
    await changeState(job, () => undefined);
  }
}

/** Whether a runner tries again after this error. */
export function isPassing(error: unknown): boolean {
  return hasCode(error, 'SEGMINT_UNAVAILABLE') || isBusy(error);
}
