import { formatCount } from './format.js';
import { type Content, type Html, html } from './html.js';
import { style } from './style.js';

const MAX_ROWS = 1024;

export function page(title: string, body: Content): Html {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width" />
        <link rel="icon" href="data:," />
        <title>${title}</title>
        ${style}
      </head>
      <body>
        ${body}
      </body>
    </html>`;
}

/** `columns` maps each heading to its cell. On a narrow screen, each row becomes a list. */
export function table<Row>(rows: readonly Row[], columns: Record<string, (row: Row) => Content>): Html {
  const line = (row: Row): Html =>
    html`<tr>
      ${Object.entries(columns).map(([heading, cell]) => html`<td data-label="${heading}"><div>${cell(row) ?? 'unknown'}</div></td>`)}
    </tr>`;
  return html`<table class="figures">
      <thead>
        <tr>
          ${Object.keys(columns).map((heading) => html`<th>${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.slice(0, MAX_ROWS).map(line)}
      </tbody>
    </table>
    ${rows.length > MAX_ROWS && note(`And ${formatCount(rows.length - MAX_ROWS)} more.`)}`;
}

export function section(title: string, ...content: Content[]): Html {
  return html`<section aria-label="${title}">
    <h2>${title}</h2>
    ${content}
  </section>`;
}

export function folded(summary: string, content: Content): Html {
  return html`<details>
    <summary>${summary}</summary>
    ${content}
  </details>`;
}

export function note(text: Content): Html {
  return html`<p class="note">${text}</p>`;
}

export function bad(text: string): Html {
  return html`<b class="bad">${text}</b>`;
}
