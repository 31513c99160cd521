import type { Routes } from '../service.js';
import { IssueRates } from './issue-rates.js';

export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
};

export const statusRoutes: Routes = async (app, { service }) => {
  // An application that adds the plugin with no prefix keeps its own home page.
  const path = app.prefix || app.hasDecorator('segmintOwnsRoot') ? '/' : '/segmint';
  const rates = new IssueRates(service.allocator.segments);
  app.addHook('onClose', async () => rates.stop());

  app.get(path, { schema: { hide: true } }, async (request, reply) => {
    // With this, a refusal makes a browser ask for the password.
    reply.header('www-authenticate', 'Basic realm="Segmint: the password is the admin token"');
    service.access.check(request.raw, 'status');
    reply.removeHeader('www-authenticate');
    const [{ readStatus }, { renderStatus }] = await Promise.all([
      import('./read-status.js'),
      import('./render-status.js'),
    ]);
    const page = renderStatus(await service.claims.withRoomForListing(reply, () => readStatus(service, rates)));
    return reply.headers(PAGE_HEADERS).send(page.text);
  });
};
