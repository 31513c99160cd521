import { groupBy } from '../../group-by.js';
import type { ReshardStatus } from '../../reshard/status.js';
import { barChart, groupClass } from './charts.js';
import { reshardState } from './findings.js';
import { formatBytes, formatCount, formatShare, formatSpan } from './format.js';
import { type Content, type Html, html } from './html.js';
import { bad, folded, note, section, table } from './page-parts.js';
import type { RouterStatus, Size, TableStatus } from './read-router.js';

type Shard = TableStatus['shards'][number];

export function routerSections({ reshards, tables, sources }: RouterStatus): Content {
  const groupOf = (source: string): number => sources.findIndex(({ name }) => name === source);
  return [
    !reshards.value && section('Reshards', note("Unknown, since their progress can't be read.")),
    !!reshards.value?.length && section('Reshards', reshardList(reshards.value)),
    section(
      'Tables',
      tables.map((each) => tablePart(each, groupOf)),
      note('Small shards were counted just now. "About" marks the estimate of a database, which can be far out.'),
    ),
  ];
}

function reshardList(jobs: ReshardStatus[]): Html {
  return table(jobs, {
    Table: (job) => job.table,
    Shards: ({ shards }) => `${shards.from} to ${shards.to}`,
    State: (job) => {
      const state = reshardState(job);
      return state === 'running' || state === 'waiting' ? state : bad(state);
    },
    Phase: ({ phase }) => phase,
    'Rows copied': ({ rowsCopied, rowsTotal }) => `${formatCount(rowsCopied)} of ${formatCount(rowsTotal)}`,
    'Time left': (job) =>
      reshardState(job) !== 'running' ? '–' : job.secondsLeft ? formatSpan(job.secondsLeft) : undefined,
    'Repairs queued': ({ queuedRepairs }) => (queuedRepairs === null ? undefined : formatCount(queuedRepairs)),
    'Reads switched': ({ readPercent }) => `${readPercent}%`,
    'Last progress': ({ secondsSinceProgress }) => `${formatSpan(secondsSinceProgress)} ago`,
  });
}

function tablePart(status: TableStatus, groupOf: (name: string) => number): Html {
  const { name, kind, shardKey, parent, isCreated, holdsMovedRows, shards } = status;
  const placement = {
    split: `${shards.length} shards ${parent ? `beside ${parent}` : `by ${shardKey}`}`,
    whole: 'unsplit',
    broadcast: 'copied to every source',
  }[kind];
  const heading = html`<h3>${name} <small>${placement}</small></h3>`;
  if (!isCreated) return html`${heading}${note('It is in the shard file, and has not been created yet.')}`;
  const bySource = [...groupBy(shards, ({ source }) => source)].map(
    ([source, own]) => html`<span class="${groupClass(groupOf(source))}">■</span> ${source}: ${rowsIn(own)}. `,
  );
  if (kind !== 'split')
    return html`${heading}
      <div>${bySource}</div>`;
  const bars = shards.map((shard) => ({
    title: `${shard.name}: ${rowsIn([shard])}`,
    value: sizeOf(shard)?.rows,
    group: groupOf(shard.source),
  }));
  const list = table(shards, {
    Shard: (shard) => shard.name,
    Rows: (shard) => rowsIn([shard]),
    Size: (shard) => (typeof shard.size === 'string' ? shard.size : `about ${formatBytes(shard.size.bytes)}`),
  });
  return html`${heading}${barChart(`Rows in each shard of ${name}`, bars)}
    <div>${bySource}${balanceOf(shards)}</div>
    ${holdsMovedRows && note('These figures include the old copies of rows that moved, until the cleanup.')}
    ${folded('Each shard', list)}`;
}

function sizeOf({ size }: Shard): Size | undefined {
  return typeof size === 'string' ? undefined : size;
}

/** Undefined unless every shard's size is known. */
function totalOf(shards: Shard[]): number | undefined {
  const total = shards.reduce((sum, shard) => sum + (sizeOf(shard)?.rows ?? NaN), 0);
  return Number.isNaN(total) ? undefined : total;
}

function rowsIn(shards: Shard[]): string {
  const total = totalOf(shards);
  if (total === undefined) return 'unknown';
  const about = shards.every((shard) => sizeOf(shard)?.isCounted) ? '' : 'about ';
  return `${about}${formatCount(total)} ${total === 1 ? 'row' : 'rows'}`;
}

function balanceOf(shards: Shard[]): string | undefined {
  const total = totalOf(shards);
  if (!total) return undefined;
  const largest = Math.max(...shards.map((shard) => sizeOf(shard)?.rows ?? 0));
  return `The largest shard has ${formatShare(largest / total)} of them, and an even share is ${formatShare(1 / shards.length)}.`;
}
