import { SegmintError } from '../../errors.js';
import type { Routes } from '../service.js';

/** Routes that need no token. */
export const healthRoutes: Routes = async (app, { service }) => {
  const { allocator, metrics, router } = service;
  const readReshards = router && (await import('../reshard-metrics.js')).publishReshards(metrics.registry, router);
  const open = (summary: string): object => ({ schema: { summary, security: [] } });

  app.addHook('onRequest', async (_request, reply) => {
    reply.header('cache-control', 'no-store').header('segmint-store', allocator.store.id);
  });

  app.get('/healthz', open('Liveness'), async () => ({ status: 'ok' }));

  // An outage of the store doesn't count: the node may hold IDs, and every other node is no better off.
  app.get('/readyz', open('Readiness'), async () => {
    if (service.draining) throw new SegmintError('SEGMINT_CLOSED', 'The node is stopping');
    if (allocator.store.record.isAnotherStore) {
      throw new SegmintError(
        'SEGMINT_UNAVAILABLE',
        "The database's address no longer leads to the store that this node started on",
      );
    }
    return { status: 'ready', store: allocator.heartbeat.isFresh ? 'up' : 'down' };
  });

  app.get('/metrics', open('Prometheus metrics'), async (_request, reply) => {
    await readReshards?.();
    return reply.type(metrics.registry.contentType).send(await metrics.registry.metrics());
  });
};
