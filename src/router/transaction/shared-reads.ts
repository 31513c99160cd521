import { setImmediate as nextTurn } from 'node:timers/promises';
import { SegmintError } from '../../errors.js';
import { withDeadline } from '../../waiting.js';
import type { Answer } from '../backend/link.js';
import { Borrower, type SessionSettings } from '../backend/session-settings.js';
import type { Sources } from '../backend/sources.js';
import { type Query, withReader } from './reader.js';
import type { Snapshots } from './snapshots.js';

/** A source answers a batch's reads one after another. So a statement joins batches after a quick run, until a slow one. */
const quickMs = 5;
const slowMs = 100;
const maxReads = 4;
/** After this a batch is given up. */
const stallMs = 500;

interface Batch {
  reads: number;
  readonly queries: Query[];
  readonly answers: Promise<Answer[]>;
}

/**
 * Lets quick reads that arrive together share one snapshot, and one write to each source. Opening and checking a snapshot
 * costs about as much as such a read. Only reads that change nothing belong here, so making one again does no harm.
 */
export class SharedReads {
  readonly #sources: Sources;
  readonly #snapshots: Snapshots;
  readonly #quick = new WeakSet<object>();
  readonly #large = new WeakSet<object>();
  /** The batches that can still be joined, by their settings and sources. */
  readonly #gathering = new Map<string, Batch>();

  constructor(sources: Sources, snapshots: Snapshots) {
    this.#sources = sources;
    this.#snapshots = snapshots;
  }

  isQuick(statement: object): boolean {
    return this.#quick.has(statement) && !this.#large.has(statement);
  }

  /** For a statement whose sources have given more than a batch may hold. */
  exclude(statement: object): void {
    this.#large.add(statement);
  }

  noteRun(statement: object, ms: number): void {
    if (ms < quickMs) this.#quick.add(statement);
    else if (ms > slowMs) this.#quick.delete(statement);
  }

  /** Fails if any read of the batch fails, warns or is slow. Each must then be made alone. */
  async read<Rows>(settings: SessionSettings, own: readonly Query[]): Promise<Answer<Rows>[]> {
    const names = [...new Set(own.map(({ source }) => source))];
    const key = settings.key + names.join();
    let batch = this.#gathering.get(key);
    if (!batch || batch.reads === maxReads) {
      const queries: Query[] = [];
      // Whoever comes once the snapshot is being opened might not see what it has just committed.
      const close = (): void => void (this.#gathering.get(key)?.queries === queries && this.#gathering.delete(key));
      const answers = withDeadline(stallMs, (signal) => this.#send(settings, names, queries, close, signal));
      this.#gathering.set(key, (batch = { reads: 0, queries, answers: answers.finally(close) }));
    }
    batch.reads++;
    const end = batch.queries.push(...own);
    return (await batch.answers).slice(end - own.length, end) as Answer<Rows>[];
  }

  async #send(
    settings: SessionSettings,
    names: readonly string[],
    queries: readonly Query[],
    onOpening: () => void,
    signal: AbortSignal,
  ): Promise<Answer[]> {
    await nextTurn();
    const borrower = new Borrower(settings);
    const context = { sources: this.#sources.lentTo(borrower), snapshots: this.#snapshots };
    const answers = await withReader(context, names, { ahead: true, isQuick: true, onOpening }, (reader) => {
      // On one source, the first query opens it.
      onOpening();
      signal.throwIfAborted();
      signal.onabort = () => reader.abandon();
      return reader.sendLast(queries);
    });
    if (borrower.warningCount > 0) throw new SegmintError('SEGMINT_CONFLICT', 'Warnings belong to one caller');
    return answers;
  }
}
