import type mysql from 'mysql2';
import type { Ids } from '../../ids.js';
import type { ShardSettings } from '../catalog/check-shard-file.js';

export interface RouterOptions {
  /** A shard file's path, or the same settings as an object. */
  config: string | ShardSettings;
  /** Where generated IDs come from: a client or an allocator. The router does not close it. */
  ids?: Ids | undefined;
  /** mysql2's own pool options, for every source. */
  driver?: mysql.PoolOptions | undefined;
  /** Refuses whatever reaches beyond the shard file's tables: other tables and schemas, files, stored functions. */
  listedTablesOnly?: boolean | undefined;
  /** Refuses the other databases of the first source's server, and statements about its accounts. */
  ownDatabaseOnly?: boolean | undefined;
  /** How many rows one statement may gather from the shards. By default, any number. */
  maxGatheredRows?: number | undefined;
  /** How many bytes of values those rows may hold. By default, any number. */
  maxGatheredBytes?: number | undefined;
  /** @internal How many bytes of rows a statement may have in memory at once. */
  maxHeldBytes?: number | undefined;
  /** @internal How many bytes a statement's text may take, once it is written out for each of its shards. */
  maxCopiedBytes?: number | undefined;
  /** @internal How much SQL is kept parsed and planned. */
  cachedCharacters?: number | undefined;
  /** How long a lock wait may last when it could be part of a deadlock across sources. Default 2. */
  crossSourceLockWaitSeconds?: number | undefined;
  /** How often the recorded layout is read, and abandoned commits are finished. Default 1,000. */
  refreshIntervalMs?: number | undefined;
  /** Told of what is wrong but safe, such as a shard file that disagrees with the record. Default `process.emitWarning`. */
  onWarning?: ((message: string) => void) | undefined;
  /** For the reshard command, which commits nothing across sources and so needs no right to recover that. */
  reshardOnly?: boolean | undefined;
  /** Told of every statement when it ends. */
  onStatement?: ((event: StatementEvent) => void) | undefined;
}

export interface StatementEvent {
  readonly kind: 'select' | 'insert' | 'update' | 'delete' | 'control' | 'admin' | 'unparsed';
  /** How many physical tables it used. */
  readonly shards: number;
  readonly durationMs: number;
  readonly error: unknown;
}
