import { sleep } from '../../waiting.js';
import type { Layout } from '../catalog/layout.js';
import { Executor } from '../execute/executor.js';
import type { Shards } from '../execute/shards.js';
import { mayBeFromDdl, outwaitDdl } from './outwait-ddl.js';
import type { RuntimeView } from './runtime.js';

const maxAttempts = 8;

export interface How {
  readonly repeatable?: boolean;
  readonly progress?: { gaveRows?: boolean };
  /** Adds a session's temporary tables. */
  readonly amend?: (layout: Layout) => Layout;
}

/**
 * Gives `work` an executor under the present layout, and again under a fresh one if that turns out to be stale.
 * A read that is not `repeatable`, such as a stream, stays on the authoritative layout.
 */
export async function runStatement<T>(
  runtime: RuntimeView,
  newAttempt: () => Shards,
  work: (executor: Executor) => Promise<T>,
  { repeatable = true, progress, amend }: How = {},
): Promise<T> {
  const { catalog, fencing } = runtime;
  let redefined: 'unseen' | 'suspected' | 'checked' = 'unseen';
  let last: Shards | undefined;
  let failure: unknown;
  // Every statement passes here, and `retry` would cost each another promise.
  for (let attempt = 1; ; attempt++) {
    try {
      if (last) {
        const thorough: boolean = redefined === 'suspected';
        if (thorough) redefined = 'checked';
        if (thorough) await outwaitDdl(catalog, last, failure);
        if ((await catalog.refresh({ thorough })) !== last.layout) redefined = 'unseen';
      }
      const shards = (last = newAttempt());
      const run = (layout: Layout): Promise<T> => work(new Executor(runtime, shards, amend ? amend(layout) : layout));
      const concerned = fencing.concerns(shards);
      if (concerned) shards.layout = await fencing.enter(shards, attempt > 1);
      const result = await (concerned ? fencing.run(shards, repeatable, run) : run(shards.layout));
      if (!fencing.trusts(shards)) await fencing.checkResult(shards, result);
      return result;
    } catch (error) {
      if (attempt === maxAttempts || progress?.gaveRows) throw error;
      failure = error;
      // Another router, or a person, may have changed the table. That is looked into until the layout stays the same.
      if (redefined === 'unseen' && mayBeFromDdl(error)) redefined = 'suspected';
      if (redefined !== 'suspected' && !fencing.isStale(error)) throw error;
    }
    if (attempt > 1) await sleep(2 ** attempt);
  }
}
