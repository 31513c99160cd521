import { createHash } from 'node:crypto';
import { hasCode, messageOf } from '../../errors.js';
import type { Database } from '../../mysql/database.js';
import { isBusy, type ReshardConnection, type ReshardSource } from '../../mysql/reshard-connection.js';
import { again, retry } from '../../retry.js';
import { type Job, leaseMs, membersOf, type Phase, type ReshardState, type ShardIo } from '../../router/shard-io.js';
import { sleep } from '../../waiting.js';
import type { Move } from './move.js';
import { saveFailure } from './progress.js';
import {
  changeStates,
  conflict,
  currentMove,
  endMove,
  expectPhase,
  findMove,
  OutOfTurn,
  type RunOptions,
} from './state.js';

/** A runner that is silent this long loses its connections, and so the job. */
const silenceSeconds = 5;
const pingMs = 1000;
const retryMs = 500;

/**
 * The one process that drives a move, which it knows by the name of any of its tables. It holds a user lock on each source that it changes, and runs its DDL on
 * that same connection, so a runner that has been replaced has nothing left to do harm with.
 */
export class Runner {
  readonly io: ShardIo;
  readonly name: string;
  readonly patienceMs: number;
  readonly say: (line: string) => void;
  /** Set by work that ends without an error, but has not succeeded. */
  failure: string | undefined;
  readonly #connections = new Map<ReshardSource, ReshardConnection>();
  readonly #said = new Set<string>();
  #moveId: string | undefined;
  #progressedAtMs = performance.now();

  /** Runs `work`, which must be able to start again from the stored state, through outages of the sources. */
  static async run<T>(
    io: ShardIo,
    name: string,
    options: RunOptions,
    work: (runner: Runner) => Promise<T>,
  ): Promise<T> {
    const runner = new Runner(io, name, options);
    const pings = setInterval(() => runner.#connections.forEach((connection) => connection.ping()), pingMs);
    const when = (error: unknown): boolean => {
      if (!isPassing(error) || performance.now() - runner.#progressedAtMs > runner.patienceMs) return false;
      runner.say(`Will try again: ${messageOf(error)}`);
      return true;
    };
    // The bound is on the time since the last progress, since a job that gets on may take days.
    return retry({ withinMs: Infinity, when, pauseMs: () => retryMs }, async () => {
      try {
        await io.readTables();
        await runner.on(io.first);
        const result = await work(runner);
        await runner.#noteFailure(runner.failure);
        return result;
      } catch (error) {
        if (!(error instanceof OutOfTurn)) await runner.#noteFailure(messageOf(error));
        throw error;
      } finally {
        for (const connection of runner.#connections.values()) connection.destroy();
        runner.#connections.clear();
      }
    }).finally(() => clearInterval(pings));
  }

  private constructor(io: ShardIo, name: string, { onProgress = () => {}, patienceMs = 120_000 }: RunOptions) {
    this.io = io;
    this.name = name;
    this.say = onProgress;
    this.patienceMs = patienceMs;
  }

  sayOnce(line: string): void {
    if (!this.#said.has(line)) this.say(line);
    this.#said.add(line);
  }

  /** For the status, which may be read far from this command's output. */
  async #noteFailure(message: string | undefined): Promise<void> {
    if (this.#moveId) await saveFailure(this.io, this.#moveId, message).catch(() => {});
  }

  /** The connection that holds the job on a source. */
  async on(source: ReshardSource): Promise<ReshardConnection> {
    const held = this.#connections.get(source);
    if (held) return held;
    const connection = await source.connectForReshard();
    this.#connections.set(source, connection);
    const state = this.io.knownTables().get(this.name)?.reshard;
    const members = state ? membersOf(this.io.knownTables().values(), state) : [this];
    await connection.query(`SET wait_timeout = ${silenceSeconds}`);
    await this.#lock(connection, members);
    // A runner that replaced this one would have taken the first source's lock first.
    await (await this.on(this.io.first)).query('DO 1');
    return connection;
  }

  /** Takes the locks of more tables, before they are made a part of the move. */
  async hold(tables: readonly { name: string }[]): Promise<void> {
    await this.#lock(await this.on(this.io.first), tables);
  }

  async #lock(connection: ReshardConnection, tables: readonly { name: string }[]): Promise<void> {
    for (const { name } of tables) {
      const [row] = await connection.query(
        `SELECT GET_LOCK('${runnerLock(connection.source, name)}', ${silenceSeconds + 2})`,
      );
      if (Number(row?.[0]) !== 1) throw conflict(`Another process is running the reshard of ${this.name}`);
    }
  }

  /** The move as it is recorded now, if there is one. Fails if the one that this runner knew is gone. */
  async move(): Promise<Move | undefined> {
    const move = await findMove(this.io, this.name);
    if ((this.#moveId ??= move?.id) !== move?.id)
      throw conflict(`The reshard of ${this.name} was ended by another command`);
    return move;
  }

  async moveIn(...phases: Phase[]): Promise<Move> {
    const isBeginning = this.#moveId === undefined;
    const move = (await this.move()) ?? (await currentMove(this.io, this.name));
    expectPhase(this.name, move.first.state, ...phases);
    // If this runner is killed, an earlier one's failure must not pass for the cause.
    if (isBeginning) await this.#noteFailure(undefined);
    return move;
  }

  /** Takes the move on from the phase that it has in `move`. */
  async advance(move: Move, changes: Partial<ReshardState>): Promise<Move> {
    const next = await changeStates(move, ({ state }) => (expectPhase(this.name, state, move.phase), changes));
    this.progressed();
    return next;
  }

  /** Notes that work got done, and stops if another command has begun a rollback. */
  progressed(job?: Job): void {
    this.#progressedAtMs = performance.now();
    const state = this.io.knownTables().get(this.name)?.reshard;
    if (job && state) expectPhase(this.name, state, job.state.phase);
  }

  /** Returns once every router has seen the record as it is now, or has stopped trusting its own. */
  outwaitRouters(): Promise<void> {
    return sleep(leaseMs * 1.1);
  }

  /** Repeats an attempt to take locks that applications use. `round` counts from 0. */
  insist<T>(job: Job, what: string, attempt: (round: number) => Promise<T | typeof again>): Promise<T> {
    const waiting = `an open or prepared transaction on ${what}`;
    const giveUp = (): Error => conflict(`Gave up waiting for ${waiting}. Run the command again when it has ended`);
    const pauseMs = (tries: number): number => Math.min(150 * tries, 750);
    return retry<T>({ withinMs: this.patienceMs, pauseMs, giveUp }, (tries) => {
      if (tries % 8 === 4) this.say(`Waiting for ${waiting}`);
      if (tries > 1) this.progressed(job);
      return attempt(tries - 1).catch((error) => (isBusy(error) ? again : Promise.reject(error)));
    });
  }

  /** Runs DDL on a table that applications have stopped using. */
  async ddl(job: Job, source: ReshardSource, table: string, sql: string): Promise<void> {
    const connection = await this.on(source);
    await this.insist(job, `${source.name}.${table}`, () =>
      connection.query(`SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1; ${sql}`),
    );
  }

  /** Removes the move's progress and its place in the records. */
  async end(move: Move): Promise<void> {
    await this.io.first.control(`DELETE FROM segmint_reshards WHERE job LIKE '${move.id}%'`);
    await endMove(move);
  }
}

/** The user lock that a runner holds on a source for each of its tables. */
export function runnerLock(source: Database, table: string): string {
  return `segmint_runner_${createHash('sha256').update(`${source.name}/${source.database}/${table}`).digest('hex').slice(0, 32)}`;
}

/** Whether a runner tries again after this error. */
export function isPassing(error: unknown): boolean {
  return hasCode(error, 'SEGMINT_UNAVAILABLE') || isBusy(error);
}
