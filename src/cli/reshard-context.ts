import type * as Reshard from '../reshard/index.js';
import type { Runtime } from '../router/session/runtime.js';
import type { Store } from '../store/store.js';
import { hasStore, type StoreSettings, withStore } from './open-store.js';
import type { Reporting } from './report.js';
import { type PaceFlags, paceOf } from './reshard-pace.js';
import { countersOf, tagStoreOf } from './reshard-store.js';
import type { Settings } from './settings.js';

export interface ContextFlags extends StoreSettings, Reporting, PaceFlags, Pick<Settings, 'shardFile'> {
  to?: string;
}

/** What a reshard command works with. */
export interface Context {
  readonly reshard: typeof Reshard;
  readonly files: Reshard.ShardFiles;
  /** What a later command must repeat in order to know every source: nothing, or a space and `--to`. */
  readonly toFlag: string;
  readonly tags: Reshard.TagStore | undefined;
  readonly options: Reshard.PaceOptions & { onProgress: (line: string) => void };
  /** Opens a router, once. A plan does without, since opening one records what it finds. */
  open(): Promise<{ readonly runtime: Runtime }>;
}

/** The commands that don't use the store must work while it is down. */
export function withContext(
  flags: ContextFlags,
  usesStore: boolean,
  work: (context: Context) => Promise<void>,
): Promise<void> {
  return usesStore && hasStore(flags) ? withStore(flags, (store) => run(flags, work, store)) : run(flags, work);
}

async function run(flags: ContextFlags, work: (context: Context) => Promise<void>, store?: Store): Promise<void> {
  const [reshard, { Runtime }] = await Promise.all([
    import('../reshard/index.js'),
    import('../router/session/runtime.js'),
  ]);
  const files = await reshard.readShardFiles(flags.shardFile, flags.to);
  const options = { ...paceOf(flags, files.joined.sources), onProgress: console.error };
  let runtime: Runtime | undefined;
  async function open(): Promise<{ runtime: Runtime }> {
    // During a move the file is bound to disagree with the records.
    const onWarning = (message: string): void =>
      void (message.endsWith('The record decides.') || console.error(message));
    runtime ??= await Runtime.open(
      { config: files.path, ids: store && countersOf(store), onWarning, reshardOnly: true },
      { file: await reshard.fileToOpen(files) },
    );
    return { runtime };
  }
  const toFlag = files.newSources.length > 0 || !flags.shardFile ? ` --to ${flags.to}` : '';
  await work({ reshard, files, toFlag, tags: store && tagStoreOf(store), options, open }).finally(() =>
    runtime?.close(),
  );
}
