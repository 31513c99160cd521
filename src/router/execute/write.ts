import { setTimeout as sleep } from 'node:timers/promises';
import { isMysqlError } from '../../mysql/errors.js';
import type { Answer } from '../backend/link.js';
import type { Source } from '../backend/source.js';
import type { Table } from '../catalog/table.js';
import { Transaction } from '../transaction/transaction.js';
import { type Call, type Command, namingShards } from './call.js';

/** A command that changes rows. */
export interface Write extends Command {
  /** The logical tables that it changes, each with the shard, or the copy, that it writes to. */
  readonly changes: readonly { readonly table: Table; readonly shard: number }[];
}

/** Characters sent at once. Far below the smallest usual `max_allowed_packet`. */
const batchLength = 2 ** 20;
const maxAttempts = 20;
const retryLimitMs = 5000;

/**
 * The one way that rows change: all of the writes, or none. Sources are visited in order of name, so that two
 * statements can't deadlock across them, unless `parallel` says that the writes seldom wait for locks.
 */
export async function write(call: Call, writes: readonly Write[], { parallel = false } = {}): Promise<Answer[]> {
  if (writes.length === 1 && !call.runtime.phases.guards(call, writes[0]!)) return sendTo(call, writes);
  return atomically(call, async (inner) => {
    const answers = new Map<Write, Answer>();
    const send = async ({ name }: Source): Promise<void> => {
      for (const batch of batches(writes.filter((each) => each.source === name))) {
        for (const [index, answer] of (await sendTo(inner, batch)).entries()) answers.set(batch[index]!, answer);
      }
    };
    const sources = [...new Set(writes.map(({ source }) => source))]
      .sort()
      .map((name) => call.runtime.sources.get(name));
    if (parallel) await inner.transaction!.together(sources, send);
    else for (const source of sources) await send(source);
    return writes.map((each) => answers.get(each)!);
  });
}

/** Runs the steps of one statement so that a failure undoes them all, and nothing that came before them. */
export async function atomically<T>(call: Call, steps: (call: Call) => Promise<T>): Promise<T> {
  if (call.transaction) return call.transaction.statement(() => steps(call));
  // The statement's many steps make deadlocks that one table would not have, and nothing else is lost by trying again.
  const deadlineMs = performance.now() + retryLimitMs;
  for (let attempt = 1; ; attempt++) {
    const transaction = new Transaction(call.runtime, { oneStatement: true });
    try {
      const result = await steps(call.with({ transaction }));
      await call.runtime.phases.checkRead(call);
      await transaction.commit();
      return result;
    } catch (error) {
      await transaction.rollback();
      const lostRace = isMysqlError(error, 'ER_LOCK_DEADLOCK', 'ER_LOCK_WAIT_TIMEOUT');
      if (!lostRace || attempt === maxAttempts || performance.now() > deadlineMs) throw error;
      await sleep(Math.random() * Math.min(2 ** attempt, 200));
    }
  }
}

function batches(writes: readonly Write[]): Write[][] {
  const all: Write[][] = [];
  let length = Infinity;
  for (const each of writes) {
    const size = each.values ? Infinity : each.sql.length;
    if (length + size > batchLength) {
      all.push([]);
      length = 0;
    }
    all.at(-1)!.push(each);
    length += size;
  }
  return all;
}

async function sendTo(call: Call, batch: readonly Write[]): Promise<Answer[]> {
  const first = batch[0]!;
  const { phases, sources } = call.runtime;
  const source = sources.get(first.source);
  for (const { nodes } of batch) for (const node of nodes) call.touched.add(node);
  try {
    if (!call.transaction) {
      const link = await source.acquire('statement');
      try {
        if (!phases.isReady(call, link)) await phases.makeReady(call, batch, link);
        return [await link.query(first.sql, call.options, first.values)];
      } finally {
        link.release();
      }
    }
    if (phases.needsMarks) await phases.makeReady(call, batch, await call.transaction.link(source));
    if (batch.length === 1) return [await call.transaction.write(source, first.sql, call.options, first.values)];
    const [results, fields] = await call.transaction.write<unknown[]>(
      source,
      batch.map(({ sql }) => sql).join(';'),
      call.options,
    );
    return results.map((rows, index) => [rows, (fields as unknown as Answer[1][] | undefined)?.[index]] as Answer);
  } catch (error) {
    throw namingShards(
      error,
      batch.flatMap(({ nodes }) => nodes),
    );
  }
}
