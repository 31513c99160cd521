import { DAY_MS, TENURE_MS } from '../../store/core/timing.js';
import { MAX_TRACES } from '../../store/history/history.js';
import type { Point } from '../../store/history/trace.js';
import { WARN_AT_USED } from '../../store/tags/headroom.js';
import { stepChart } from './charts.js';
import { secondsLeft } from './findings.js';
import { formatCount, formatShare, formatSpan, formatTime } from './format.js';
import { type Content, type Html, html } from './html.js';
import { bad, folded, note, section, table } from './page-parts.js';
import type { Fleet, OwnStatus, TagStatus } from './read-status.js';

const UNKNOWN = "Unknown, since the store can't be read.";

export function tagSection(fleet: Fleet | undefined): Html {
  if (!fleet) return section('Tags', note(UNKNOWN));
  const { tags, nowMs, sampledMs } = fleet;
  if (tags.length === 0) return section('Tags', note('There are no tags yet.'));
  return section(
    'Tags',
    table(tags, {
      Tag: ({ tag: { tag, ordered, daily, scrambled } }) => [
        tag,
        Object.entries({ ordered, daily, scrambled }).map(([kind, is]) => is && html` <small>${kind}</small>`),
      ],
      'Next to lease': ({ tag, left }) => (left === 0 ? '–' : formatCount(tag.counter)),
      'Range used': ({ tag: { used, max } }) =>
        html`<meter
            value="${used}"
            low="${WARN_AT_USED}"
            high="0.95"
            optimum="0"
            title="The last ID is ${formatCount(max)}"
          ></meter>
          ${formatShare(used)}`,
      'IDs leased': ({ points }) => points && useChart(points, sampledMs ?? nowMs),
      'IDs a second': ({ perSecond }) => perSecond && formatCount(perSecond),
      'Time left': timeLeft,
    }),
    note([
      "These are the whole fleet's figures, from the store. ",
      sampledMs === undefined
        ? 'Its table segmint_history has no samples yet, or may not be read.'
        : `Use was sampled ${formatSpan((nowMs - sampledMs) / 1000)} ago. A rate is of about the last hour. It is unknown until the second lease, and rough for some minutes more.`,
      tags.length > MAX_TRACES && ` Only the ${MAX_TRACES} fullest tags are sampled.`,
    ]),
  );
}

function timeLeft(status: TagStatus): Content {
  if (status.left === 0) return bad('all leased');
  if (status.tag.daily) return 'starts again each day';
  const seconds = secondsLeft(status);
  return seconds && formatSpan(seconds);
}

/** Of the last day, or since the first sample. */
function useChart(points: readonly Point[], nowMs: number): Html {
  const fromMs = Math.max(points[0]?.[0] ?? nowMs, nowMs - DAY_MS);
  const [, before = 0] = points.findLast(([atMs]) => atMs <= fromMs) ?? [];
  const shown = points.filter(([atMs]) => atMs > fromMs).map(([atMs, total]): Point => [atMs - fromMs, total - before]);
  const label = `${formatCount(shown.at(-1)?.[1] ?? 0)} in ${formatSpan((nowMs - fromMs) / 1000)}`;
  return html`${stepChart(`IDs leased: ${label}`, shown, nowMs - fromMs)}<small>${label}</small>`;
}

export function nodeSection(fleet: Fleet | undefined, ownId: string): Html {
  if (!fleet) return section('Nodes', note(UNKNOWN));
  const inState = (wanted: string): Fleet['nodes'] => fleet.nodes.filter(({ state }) => state === wanted);
  const list = (nodes: Fleet['nodes']): Html =>
    table(nodes, {
      Node: ({ id }) => [id, id === ownId && html` <small>this node</small>`],
      State: ({ state, silentMs }) => (state === 'live' ? state : bad(`silent for ${formatSpan(silentMs / 1000)}`)),
      Started: ({ startedAt }) => formatTime(startedAt),
      'Snowflake worker': ({ slot }) => slot?.worker ?? '–',
    });
  const gone = inState('gone');
  return section(
    'Nodes',
    list([...inState('silent'), ...inState('live')]),
    gone.length > 0 && folded(`${gone.length} long gone`, list(gone)),
  );
}

/** Its buffers are folded away unless they are `vital`, as in an outage. */
export function ownSection({ id, buffers, snowflakes }: OwnStatus, { isVital }: { isVital: boolean }): Html {
  const seconds = ({ held, perSecond }: OwnStatus['buffers'][number]): number =>
    held && Math.min(held / perSecond, TENURE_MS / 1000);
  const list = table(
    buffers.toSorted((a, b) => seconds(a) - seconds(b)),
    {
      Tag: ({ tag }) => tag,
      'IDs in memory': ({ held, ordered }) => (ordered ? 'none, being ordered' : formatCount(held)),
      'In an outage they last': (buffer) => {
        if (buffer.held === 0) return '–';
        return buffer.perSecond > 0 ? `up to ${formatSpan(seconds(buffer))}` : undefined;
      },
    },
  );
  return section(
    'This node',
    html`<p>${id} can issue snowflakes for ${formatSpan(snowflakes.heldMs / 1000)} with no word from the store.</p>`,
    buffers.length > 0 && (isVital ? list : folded('The IDs that it holds', list)),
  );
}
