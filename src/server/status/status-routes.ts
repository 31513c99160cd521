import type { FastifyReply } from 'fastify';
import { hasCode, SegmintError } from '../../errors.js';
import { SAMPLE_MS } from '../../store/history/history.js';
import type { Routes, Service } from '../service.js';

export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'cache-control': 'no-store',
  'content-security-policy':
    "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
};

/** Runs `check` so that a refusal makes a browser ask for the password. After a 403 it would never ask again. */
export async function signIn({ access }: Service, reply: FastifyReply, check: () => unknown): Promise<void> {
  try {
    await check();
  } catch (error) {
    if (access.isOpen) throw error;
    reply.header('www-authenticate', 'Basic realm="Segmint: the password is the admin token"');
    if (!hasCode(error, 'SEGMINT_FORBIDDEN')) throw error;
    throw new SegmintError('SEGMINT_UNAUTHENTICATED', 'This page needs the admin token');
  }
}

/** The pages are loaded on use, so that a node that serves only IDs stays small. */
export const statusRoutes: Routes = async (app, { service }) => {
  // An application that adds the plugin with no prefix keeps its own home page.
  const home = app.prefix || app.hasDecorator('segmintOwnsRoot') ? '' : '/segmint';
  const links = { api: app.prefix, manual: `${app.prefix}${home}/manual` };
  const stopSampling = keepSampling(service);
  app.addHook('onClose', async () => stopSampling());

  app.get(home || '/', { schema: { hide: true } }, async (request, reply) => {
    await signIn(service, reply, () => service.access.check(request.raw, 'status'));
    const [{ readStatus }, { renderStatus }] = await Promise.all([
      import('./read-status.js'),
      import('./render-status.js'),
    ]);
    const status = await service.claims.withRoomForListing(reply, () => readStatus(service));
    const site = { ...links, origin: `${request.protocol}://${request.host}`, hostname: request.hostname };
    return reply.headers(PAGE_HEADERS).send(renderStatus(status, site).text);
  });

  app.get<{ Params: { '*': string } }>(`${home}/manual/*`, { schema: { hide: true } }, async (request, reply) => {
    const { type, text } = await (await import('./manual.js')).readManual(request.params['*']);
    return reply.headers({ ...PAGE_HEADERS, 'content-type': `${type}; charset=utf-8` }).send(text);
  });
};

function keepSampling({ allocator }: Service): () => void {
  let sampling: Promise<unknown> | undefined;
  const sample = (): void => {
    // The heartbeat reports an outage, and the page says how old its figures are.
    if (!allocator.heartbeat.isFresh) return;
    sampling ??= allocator.store.history
      .sampleIfDue()
      .catch(() => {})
      .finally(() => (sampling = undefined));
  };
  sample();
  const timer = setInterval(sample, SAMPLE_MS).unref();
  return () => clearInterval(timer);
}
