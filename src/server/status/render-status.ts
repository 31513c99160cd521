import { version } from '../../version.js';
import { type Finding, findingsOf } from './findings.js';
import { formatTime } from './format.js';
import { connectSection, type Site } from './connect-section.js';
import { nodeSection, ownSection, tagSection } from './fleet-sections.js';
import { type Html, html } from './html.js';
import { folded, note, page } from './page-parts.js';
import type { Status } from './read-status.js';
import { routerSections } from './router-sections.js';

const MAX_FINDINGS = { shown: 6, folded: 200 };

export function renderStatus(status: Status, site: Site): Html {
  const { store, own, fleet, router } = status;
  const findings = findingsOf(status);
  const problems = findings.filter(({ level }) => level !== 'note');
  const others = findings.slice(problems.length > 0 ? 1 : 0);
  const hidden = others.slice(MAX_FINDINGS.shown);
  const isNew = fleet.value?.tags.every(({ tag }) => tag.used === 0) ?? false;
  const isOutage = !fleet.value || own.heartbeatFailure !== undefined;
  const connect = connectSection(status, site);
  return page(problems.length > 0 ? `Segmint: ${problems.length} to look at` : 'Segmint', [
    verdict(problems),
    others.slice(0, MAX_FINDINGS.shown).map(paragraph),
    hidden.length > 0 && folded(`${hidden.length} more`, hidden.slice(0, MAX_FINDINGS.folded).map(paragraph)),
    html`<nav>
      <a href="">Reload</a>
      <a href="#connect">Connect</a>
      <a href="${site.manual}/README.md">Docs</a>
      <a href="${site.manual}/docs/http.md">HTTP API</a>
      <a href="${site.api}/openapi.json">OpenAPI</a>
      <a href="${site.api}/metrics">Metrics</a>
    </nav>`,
    note(`Segmint ${version}, as of ${formatTime(Date.now())}. Store ${store.location}, identity ${store.id}.`),
    isOutage && ownSection(own, { isVital: true }),
    isNew && connect,
    tagSection(fleet.value),
    nodeSection(fleet.value, own.id),
    router && routerSections(router),
    !isOutage && ownSection(own, { isVital: false }),
    !isNew && connect,
  ]);
}

function verdict([gravest, ...others]: Finding[]): Html {
  if (!gravest) return html`<h1 class="finding is-well"><b>All is well.</b></h1>`;
  return html`<h1 class="finding is-${gravest.level}">
    <b>${gravest.what}</b> ${gravest.mend}
    ${others.length > 0 && html`<small>${others.length} more ${others.length === 1 ? 'needs' : 'need'} attention.</small>`}
  </h1>`;
}

function paragraph({ level, what, mend }: Finding): Html {
  return html`<p class="finding is-${level}" role="${level === 'note' ? 'note' : 'alert'}"><b>${what}</b> ${mend}</p>`;
}
