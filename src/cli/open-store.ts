import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Allocator } from '../allocator/allocator.js';
import { SegmintError } from '../errors.js';
import type { Logger } from '../logger.js';
import type { Store } from '../store/store.js';
import type { Settings } from './settings.js';

const DEFAULT_STORE_FILE = './data/segmint.db';
export const DEFAULT_DATABASE_URL = `sqlite:${DEFAULT_STORE_FILE}`;

export type StoreSettings = Pick<Settings, 'databaseUrl' | 'tagTable' | 'workers' | 'snowflakeLayout'>;

const toStderr = (_: object, message: string): void => console.error(message);
const logger: Logger = { info: () => {}, warn: toStderr, error: toStderr };

export function hasStore({ databaseUrl }: StoreSettings): boolean {
  return databaseUrl !== undefined || existsSync(DEFAULT_STORE_FILE);
}

/** Only `serve` creates the default store: anywhere else, a forgotten URL would start a second counter. */
export function databaseUrlOf(settings: StoreSettings): string {
  if (hasStore(settings)) return settings.databaseUrl ?? DEFAULT_DATABASE_URL;
  throw new SegmintError(
    'SEGMINT_BAD_CONFIG',
    `There is no store at ${resolve(DEFAULT_STORE_FILE)}. Set SEGMINT_DATABASE_URL, or run "segmint serve" here first`,
  );
}

export async function withStore<T>(settings: StoreSettings, work: (store: Store) => Promise<T>): Promise<T> {
  const { Store } = await import('../store/store.js');
  const store = await Store.open(databaseUrlOf(settings), { ...settings, logger });
  console.error(`Store: ${store.location}`);
  return work(store).finally(() => store.close());
}

/** For commands that draw IDs, and so join the store as a node while they run. */
export async function withAllocator<T>(
  settings: StoreSettings,
  work: (allocator: Allocator) => Promise<T>,
): Promise<T> {
  const { createAllocator } = await import('../allocator/allocator.js');
  const allocator = await createAllocator({ ...settings, databaseUrl: databaseUrlOf(settings), logger });
  console.error(`Store: ${allocator.store.location}`);
  // A node that dies registered would hold up an advance.
  const leave = (signal: NodeJS.Signals): void => void allocator.close().then(() => process.kill(process.pid, signal));
  process.once('SIGINT', leave).once('SIGTERM', leave);
  return work(allocator).finally(() => allocator.close());
}
