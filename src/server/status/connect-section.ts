import { type Html, html } from './html.js';
import { note, section } from './page-parts.js';
import type { Status } from './read-status.js';

/** Where the browser found this node. `api` and `manual` are paths. */
export interface Site {
  readonly origin: string;
  readonly hostname: string;
  readonly api: string;
  readonly manual: string;
}

/** How to draw an ID, and where each port is. */
export function connectSection({ own: { needsToken, listening }, fleet, router }: Status, site: Site): Html {
  const { hostname, manual } = site;
  // A command that is copied must not draw from a tag that is nearly used up, or whose name a shell would read.
  const tag = fleet.value?.tags.findLast(({ tag: { tag }, left }) => left > 0 && /^[\w.-]+$/.test(tag))?.tag.tag;
  const name = tag ?? 'order';
  const curl = (method: string, path: string): string =>
    `curl -X ${method} ${needsToken ? '-H "Authorization: Bearer $TOKEN" ' : ''}${site.origin}${site.api}/v1/tags/${path}\n`;
  const heading = (title: string, page: string): Html => html`<a href="${manual}/docs/${page}.md">${title}</a>`;
  const port = (title: string, page: string, setting: string, number: number | undefined, command: string): Html =>
    number === undefined
      ? html`<p>${heading(title, page)} is off. ${setting} turns it on.</p>`
      : html`${heading(title, page)}, on port ${number}:
          <pre>${command}</pre>`;
  const { grpcPort, redisPort, mysqlPort, tlsExpiresMs } = listening;
  const hasTls = tlsExpiresMs !== undefined;
  const withToken = (option: string): string => (needsToken ? ` ${option}` : '');

  return html`<div id="connect">
    ${section(
      'Connect',
      html`Draw an ID over ${heading('HTTP', 'http')}:
        <pre>${tag === undefined && curl('PUT', name)}${curl('POST', `${name}/ids`)}</pre>`,
      port(
        'The Redis port',
        'redis',
        'SEGMINT_REDIS_PORT',
        redisPort,
        `redis-cli -h ${hostname} -p ${redisPort}${hasTls ? ' --tls' : ''}${withToken('-a "$TOKEN"')} INCR ${name}`,
      ),
      port('gRPC', 'grpc', 'SEGMINT_GRPC_PORT', grpcPort, `${hostname}:${grpcPort}  segmint.v1.IdService`),
      port(
        'The MySQL port',
        'mysql-port',
        router ? 'SEGMINT_MYSQL_PORT' : 'With a shard file, SEGMINT_MYSQL_PORT',
        mysqlPort,
        `mysql --protocol=tcp -h ${hostname} -P ${mysqlPort}${withToken('-u app -p"$TOKEN"')} ${router?.database}`,
      ),
      needsToken && note(html`TOKEN is the admin token, or ${heading('a narrower one', 'access')}.`),
    )}
  </div>`;
}
