import type { Allocator } from '../../allocator/allocator.js';
import { type Range, skipIds } from '../../range.js';
import type { Routes } from '../service.js';
import { html } from '../status/html.js';
import { PAGE_HEADERS, signIn } from '../status/status-routes.js';
import { spellings } from './servlet.js';

type Table = unknown[][];

/** Leaf's two monitoring pages, with its columns, for the people and scripts that read them. */
export const leafPages: Routes = async (app, { service }) => {
  const { allocator, access, claims } = service;
  // An application that adds the plugin with no prefix may have such paths of its own.
  if (!app.prefix && !app.hasDecorator('segmintOwnsRoot')) return;

  for (const [page, read] of Object.entries({ '/cache': readBlocks, '/db': readCounters })) {
    for (const path of spellings(page)) {
      app.all(path, { schema: { hide: true } }, async (request, reply) => {
        await signIn(service, reply, () => access.admitBehindGateway(request.raw, 'status'));
        const table = await claims.withRoomForListing(reply, () => read(allocator));
        return reply.headers(PAGE_HEADERS).send(render(table));
      });
    }
  }
};

async function readBlocks(allocator: Allocator): Promise<Table> {
  const cells = (block: Range | undefined): unknown[] =>
    block ? [block.first, skipIds(block, block.count).first, block.count] : [0, 0, 0];
  const rows = (await allocator.listTags()).filter(isPublic).map(({ tag }) => {
    const sequence = allocator.segments.known(tag);
    const [current, next] = sequence?.peek() ?? [];
    return [tag, sequence !== undefined, next !== undefined, 0, ...cells(current), ...cells(next)];
  });
  return [['name', 'init', 'next', 'pos', 'value0', 'max0', 'step0', 'value1', 'max1', 'step1'], ...rows];
}

async function readCounters({ store }: Allocator): Promise<Table> {
  const leafRows = 'SELECT biz_tag, max_id, step, CAST(update_time AS CHAR(19)) AS updated FROM leaf_alloc ORDER BY 1';
  const rows =
    store.record.opened.tagTable === 'leaf'
      ? (await store.database.run((sql) => sql.rows(leafRows))).map((row) => Object.values(row))
      : (await store.tags.list()).filter(isPublic).map(({ tag, counter, step }) => [tag, counter, step, '']);
  return [['tag', 'max', 'step', 'update'], ...rows];
}

/** These pages may be open to anyone, and a scrambled tag's counter would give away its volume. */
function isPublic({ scrambled }: { scrambled?: boolean | undefined }): boolean {
  return !scrambled;
}

function render([names = [], ...rows]: Table): string {
  const head = names.map((name) => html`<th>${String(name)}</th>`);
  // prettier-ignore
  const body = rows.map((row) => html`<tr>${row.map((cell) => html`<td>${String(cell)}</td>`)}</tr>\n`);
  // prettier-ignore
  return html`<!doctype html>\n<title>Segmint</title>\n<table>\n<thead><tr>${head}</tr></thead>\n<tbody>\n${body}</tbody>\n</table>\n`.text;
}
