// Compiled under `strict` and run against the installed package, by package.install.ts.
import Fastify from 'fastify';
import { createAllocator, type Ids, SegmintError } from 'segmint';
import { createClient } from 'segmint/client';
import { createRouter } from 'segmint/router';
import segmint from 'segmint/server';

const printCode = (error: unknown) => console.log(error instanceof SegmintError ? error.code : error);

const allocator = await createAllocator({ databaseUrl: 'sqlite:consumer.db' });
await allocator.createTag('order');
const first: bigint = await allocator.next('order');
console.log(String(first));

const app = Fastify();
await app.register(segmint, { allocator });
const ids: Ids = createClient({ urls: [await app.listen({ host: '127.0.0.1', port: 0 })] });
console.log(String(await ids.next('order')));
await ids.next('unknown').catch(printCode);

await createRouter({ config: 'absent.yaml', ids }).then((db) => db.query('SELECT 1'), printCode);

await ids.close();
await app.close();
await allocator.close();
