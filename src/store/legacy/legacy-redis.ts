import { isIP } from 'node:net';
import { Redis } from 'ioredis';
import { badUrl, describeUrl, parseDatabaseUrl, readAddress, readUrlFiles } from '../../database-url.js';
import { messageOf, SegmintError } from '../../errors.js';
import { MAX_ID } from '../../limits.js';
import { type LegacyCounter, unadoptable } from './legacy-counter.js';

const DEFAULT_PORT = 6379;
const TIMEOUT_MS = 10_000;
const TLS_FILES = { 'ssl-ca': 'ca', 'ssl-cert': 'cert', 'ssl-key': 'key' };

/** Reads a counter that INCR has been raising. It changes nothing there. */
export async function readRedisCounter(from: string, key: string): Promise<LegacyCounter> {
  const url = parseDatabaseUrl(from);
  const location = describeUrl(url);
  const { role, value } = await ask(url, key);
  if (role === 'slave') throw unadoptable(`${location} is a replica and may lag. Use the primary`);
  // Starting from 1 would repeat every ID of a counter whose name was mistyped.
  if (value === null) throw unadoptable(`${location} has no key "${key}". Name it with --key; its case matters`);
  if (!/^-?\d{1,19}$/.test(value)) throw unadoptable(`Key "${key}" at ${location} does not hold a whole number`);
  return { name: `key "${key}" at ${location}`, next: BigInt(value) > 0n ? BigInt(value) + 1n : 1n, max: MAX_ID };
}

async function ask(url: URL, key: string): Promise<{ role: unknown; value: string | null }> {
  const isTls = url.protocol === 'rediss:';
  const { host, port, user, password, database } = readAddress(url, DEFAULT_PORT, Object.keys(TLS_FILES));
  if (!/^\d*$/.test(database)) throw badUrl('of Redis ends in the number of a database, such as /0');
  if (!isTls && url.search) throw badUrl('needs rediss:// for TLS');
  const redis = new Redis({
    host,
    port,
    username: user,
    password,
    ...(isTls && { tls: { ...(!isIP(host) && { servername: host }), ...readUrlFiles(url.searchParams, TLS_FILES) } }),
    protocol: 2,
    lazyConnect: true,
    enableReadyCheck: false,
    retryStrategy: () => null,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
  });
  // Commands are only told that the connection closed.
  let reason: unknown;
  redis.on('error', (error: unknown) => (reason ??= error));
  try {
    await redis.connect();
    // Given the number as an option, the client would go on in database 0 if it can't be selected.
    if (Number(database) > 0) await redis.select(database);
    const value = await redis.get(key);
    return { role: /^role:(\w+)/m.exec(await redis.info('replication'))?.[1], value };
  } catch (error) {
    // No cause is attached, since the client's errors carry the command, which may be AUTH with its password.
    const message = password ? messageOf(reason ?? error).replaceAll(password, '...') : messageOf(reason ?? error);
    throw new SegmintError('SEGMINT_UNAVAILABLE', `Can't read ${describeUrl(url)}: ${message}`);
  } finally {
    redis.disconnect();
  }
}
