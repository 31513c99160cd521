import { hasCode, messageOf } from '../../../errors.js';
import { isMysqlError } from '../../../mysql/errors.js';
import type { Layout } from '../../catalog/layout.js';
import { isFinished } from '../../catalog/reshard-state.js';
import type { Table } from '../../catalog/table.js';
import type { DdlContext } from '../ddl/hooks.js';
import { DdlLinks } from '../ddl/links.js';
import { alignKeys, keysDue, type Pruning } from './align-keys.js';

/** A build reads the whole table, and a duplicate stays until somebody removes it. */
const afterDuplicateMs = 600_000;

/** Builds the keys that no DDL has: new lookups, those of tables that were adopted or resharded, and abandoned ones. */
export class KeyUpkeep {
  readonly #context: DdlContext;
  readonly #notBeforeMs = new Map<string, number>();
  /** Its own file counts only once, or two routers whose files differ would drop and build a key for ever. */
  readonly #pruned = new Set<string>();
  #aligned: Layout | undefined;
  #running: Promise<void> | undefined;

  constructor(context: DdlContext) {
    this.#context = context;
  }

  /** It never fails: what it can't do is left for the next pass. */
  run(): Promise<void> {
    return (this.#running ??= this.#pass().finally(() => (this.#running = undefined)));
  }

  async #pass(): Promise<void> {
    const { layout } = this.#context.catalog;
    if (layout === this.#aligned) return;
    let isAligned = true;
    for (const table of layout.tables.values()) {
      const { name } = table;
      const pruning = this.#pruned.has(name) ? 'none' : 'accepted';
      try {
        if (!isDue(table, pruning)) this.#pruned.add(name);
        else {
          isAligned = false;
          if (performance.now() >= (this.#notBeforeMs.get(name) ?? 0))
            await whileNoDdl(this.#context, name, () => alignKeys(this.#context, name, pruning));
        }
      } catch (error) {
        if (hasCode(error, 'SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED', 'SEGMINT_CONFLICT')) continue;
        this.#notBeforeMs.set(
          name,
          performance.now() + (isMysqlError(error, 'ER_DUP_ENTRY') ? afterDuplicateMs : 10_000),
        );
        this.#context.warn(`A key of ${name} can't be built yet: ${messageOf(error)}`);
      }
    }
    if (isAligned) this.#aligned = layout;
  }
}

/** Runs `work` unless DDL on the table is under way, or has been left unfinished. Says whether it did. */
export async function whileNoDdl(context: DdlContext, name: string, work: () => Promise<void>): Promise<boolean> {
  const links = await DdlLinks.lock(context.sources, [name]);
  if (!links) return false;
  try {
    if ((await context.catalog.journal()).some(({ names }) => names.includes(name))) return false;
    await context.catalog.refresh({ thorough: true, about: [name] });
    await work();
    return true;
  } finally {
    await links.close();
  }
}

function isDue(table: Table, pruning: Pruning): boolean {
  if (!table.schema || (table.reshard && !isFinished(table.reshard))) return false;
  const { adding, dropping } = keysDue(table, pruning);
  return adding.length + dropping.length > 0 || (table.keyTables ?? []).some(({ state }) => state !== 'ready');
}
