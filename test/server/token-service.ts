import { join } from 'node:path';
import Fastify from 'fastify';
import { createAllocator } from '../../src/allocator/allocator.ts';
import { httpApi } from '../../src/server/http-api.ts';
import { startService } from '../../src/server/service.ts';
import { Tokens } from '../../src/store/tokens.ts';
import { ADMIN_TOKEN, call } from '../support/node.ts';
import { scratchFolder } from '../support/processes.ts';

export const newSqliteUrl = () => `sqlite:${join(scratchFolder(), 'store.db')}`;
export const bearer = (token) => (token === undefined ? {} : { authorization: `Bearer ${token}` });

/** A node inside this process, so that a test can reach its parts. It stops when the test ends. */
export async function serveHere(t, { databaseUrl = newSqliteUrl(), ...options } = {}) {
  const logs = [];
  const log = (fields, message) => logs.push(JSON.stringify({ ...fields, message }));
  const logger = { info: log, warn: log, error: log };
  const allocator = await createAllocator({ databaseUrl, logger, ...options });
  const service = await startService(allocator, { adminTokens: [ADMIN_TOKEN], ...options });
  const app = Fastify({ forceCloseConnections: true }).register(httpApi, { service });
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  t.teardown(async () => {
    await app.close();
    await service.close();
    await allocator.close();
  });
  return {
    url,
    databaseUrl,
    allocator,
    service,
    logs,
    tokens: new Tokens(allocator.store),
    call: (...args) => call(url, ...args),
    /** The status of a request with that token, or with none. */
    status: async (token, method, path) => (await call(url, method, path, undefined, bearer(token))).status,
  };
}

/** Holds up leases until the returned function is called. */
export function holdLeases({ allocator: { store } }) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const lease = store.tags.lease.bind(store.tags);
  store.tags.lease = (...args) => released.then(() => lease(...args));
  return release;
}
