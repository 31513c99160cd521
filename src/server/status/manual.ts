import { readFile } from 'node:fs/promises';
import { Marked } from 'marked';
import { SegmintError } from '../../errors.js';
import { html, trusted } from './html.js';
import { page } from './page-parts.js';

const PAGE_NAME = /^(README\.md|CHANGELOG\.md|docs\/[a-z-]+\.(md|svg))$/;

const markdown = new Marked({
  renderer: {
    // The same anchors as on a Git host, since the pages link to them.
    heading({ tokens, depth, text }) {
      const id = text
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-');
      return `<h${depth} id="${id}">${this.parser.parseInline(tokens)}</h${depth}>`;
    },
    html: ({ text }) => html`${text}`.text,
  },
});

/** Anyone may ask for a page, so each is made only once. */
const made = new Map<string, { type: string; text: string }>();

/** A page of the docs that came in the package, so it describes the version that runs. */
export async function readManual(name: string): Promise<{ type: string; text: string }> {
  const known = made.get(name);
  if (known) return known;
  const source =
    PAGE_NAME.test(name) && (await readFile(new URL(`../../../${name}`, import.meta.url), 'utf8').catch(() => ''));
  if (!source) throw new SegmintError('SEGMINT_NOT_FOUND', "The manual has no such page. Look in Segmint's repository");
  const file = name.endsWith('.svg')
    ? { type: 'image/svg+xml', text: source }
    : { type: 'text/html', text: renderPage(name, source) };
  made.set(name, file);
  return file;
}

function renderPage(name: string, source: string): string {
  const contents = `${name.includes('/') ? '../' : ''}README.md#docs`;
  const body = html`<nav><a href="${contents}">All pages</a></nav>
    <article>${trusted(markdown.parse(source, { async: false }))}</article>`;
  return page(/^# (.*)/.exec(source)?.[1] ?? name, body).text;
}
