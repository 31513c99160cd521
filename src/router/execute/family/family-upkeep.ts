import { messageOf } from '../../../errors.js';
import { again, retry } from '../../../retry.js';
import { sleep } from '../../../waiting.js';
import { type Child, descendantsOf, followsParent, isChild, keyToParent } from '../../catalog/family.js';
import { leaseMs } from '../../fencing/freshness.js';
import type { DdlContext } from '../ddl/hooks.js';
import type { Execution } from '../execution.js';
import { Executor } from '../executor.js';
import type { KeyFinding } from '../keys/check-keys.js';
import { ownShards } from '../keys/compare-key.js';
import { glimpse } from '../write/find-ids.js';
import { allowOrphans } from './orphan-marks.js';
import { reuniteAll, straysOn } from './reunite.js';

/** A look may read the whole table, so each waits twice as long as the one before. */
const firstLookMs = 5000;
const rarestLookMs = 24 * 3_600_000;

/** Takes the mark off tables that have no orphans any more, since it slows their parents' inserts. */
export class FamilyUpkeep {
  readonly #context: DdlContext;
  readonly #looks = new Map<string, { atMs: number; pauseMs: number }>();
  #running: Promise<void> | undefined;

  constructor(context: DdlContext) {
    this.#context = context;
  }

  /** It never fails: what it can't do is left for a later pass. */
  run(): Promise<void> {
    return (this.#running ??= this.#pass().finally(() => (this.#running = undefined)));
  }

  async #pass(): Promise<void> {
    for (const table of this.#context.catalog.layout.tables.values()) {
      const last = this.#looks.get(table.name);
      if (!isChild(table) || !table.orphans) this.#looks.delete(table.name);
      else if (!last || performance.now() >= last.atMs + last.pauseMs) {
        const pauseMs = last ? Math.min(2 * last.pauseMs, rarestLookMs) : firstLookMs;
        this.#looks.set(table.name, { atMs: performance.now(), pauseMs });
        if (last) await unmark(this.#context, table).catch(() => {});
      }
    }
  }
}

/** Looks for rows that are not with their parents, which only a write past the routers leaves. */
export async function checkFamilies(context: DdlContext, { mend }: { mend: boolean }): Promise<KeyFinding[]> {
  const findings: KeyFinding[] = [];
  const { tables } = context.catalog.layout;
  const roots = [...tables.values()].filter((table) => !followsParent(table) || !tables.has(table.parent ?? ''));
  // Parents go first, since they take their children along.
  for (const child of roots.flatMap((root) => descendantsOf(tables, root))) {
    const { name } = child;
    const subject = `${name} (${child.link.columns.join(', ')})`;
    try {
      const { orphaned, misplaced } = await reuniteAll(ownExecution(context), child, { mend });
      if (mend) await (orphaned > 0 ? allowOrphans(context.catalog, [name]) : unmarkNow(context, name));
      const isKnown = orphaned === 0 || child.orphans !== undefined;
      const counts = `values whose rows were on another shard than their parent: ${misplaced}; values that no parent has: ${orphaned}`;
      const detail = misplaced + orphaned === 0 ? `every row is with its parent in ${child.parent}` : counts;
      findings.push({ subject, isRight: mend || (misplaced === 0 && isKnown), detail });
    } catch (error) {
      findings.push({ subject, isRight: false, detail: messageOf(error) });
    }
  }
  return findings;
}

/** For work that is no caller's statement. */
export function ownExecution(context: DdlContext): Execution {
  const shards = ownShards(context);
  return new Executor(context, shards, shards.layout);
}

/** Another look may take over meanwhile, and would end only after this had reported. It is given the time to. */
function unmarkNow(context: DdlContext, name: string): Promise<void> {
  return retry({ maxAttempts: 5, pauseMs: () => leaseMs }, async () => {
    const table = (await context.catalog.refresh()).tables.get(name);
    return table && isChild(table) ? unmark(context, table) : undefined;
  });
}

/** Whoever makes an orphan after the second look has begun changes the record first, and so keeps the mark there. */
async function unmark(context: DdlContext, child: Child): Promise<void | typeof again> {
  const { catalog } = context;
  const { name, version } = child;
  const isEnforced = keyToParent(child.schema, catalog.layout.tables.get(child.parent)) !== undefined;
  if (!child.orphans || !isEnforced || child.reshard || (await hasStrays(context, child))) return;
  const record = (await catalog.records.readAll()).get(name);
  if (record?.version !== version || !(await catalog.records.replace({ ...record, orphans: 'unconfirmed' })))
    return again;
  await sleep(leaseMs);
  const isInDdl = (await catalog.journal()).some(({ names }) => names.includes(name) || names.includes(child.parent));
  const isClean = !isInDdl && !(await hasStrays(context, child));
  const hasLost = isClean && !(await catalog.records.replace({ ...record, version: version + 1, orphans: undefined }));
  await catalog.refresh();
  return hasLost ? again : undefined;
}

async function hasStrays(context: DdlContext, child: Child): Promise<boolean> {
  const shards = ownShards(context);
  for (const shard of child.nodes.keys()) {
    const { latest, committed } = await glimpse(shards, straysOn(shards, child, shard, 1));
    if (latest.length + committed.length > 0) return true;
  }
  return false;
}
