import type { Registry } from 'prom-client';
import type { Allocator } from '../allocator/allocator.js';
import type { TagFigures } from '../allocator/segments.js';
import type { Tag } from '../store/tags/tag-settings.js';
import { publish } from './publish.js';

const MAX_TAG_LABELS = 500;
/** Not a valid name, so no tag can be mistaken for it. */
const OTHER_TAGS = '(other)';

type ReadTag = (tag: TagFigures) => number | undefined;
const sum = (a: number, b: number): number => a + b;

/** The IDs that are not yet leased. A tinyid tag may issue only one number in several. */
export function remainingIds({ counter, max }: Tag, increment = 1): number {
  return Math.ceil(Math.max(0, Number(max + 1n - counter)) / increment);
}

/** Tags come in order of first use, so each keeps its label, and a counter never moves between series. */
function figureByTag(tags: TagFigures[], read: ReadTag, merge: typeof sum): Map<string, number> {
  const figures = new Map<string, number>();
  for (const [index, tag] of tags.entries()) {
    const label = index < MAX_TAG_LABELS ? tag.tag : OTHER_TAGS;
    const [figure, soFar] = [read(tag), figures.get(label)];
    if (figure !== undefined) figures.set(label, soFar === undefined ? figure : merge(soFar, figure));
  }
  return figures;
}

/** A scrape collects every metric in one turn, so they can share a reading. */
function oncePerScrape<T>(read: () => T): () => T {
  let reading: T | undefined;
  return () => {
    if (reading === undefined) queueMicrotask(() => (reading = undefined));
    return (reading ??= read());
  };
}

export function publishAllocator(registry: Registry, { segments, snowflakes, heartbeat, store }: Allocator): void {
  const { telemetry } = store;
  const tags = oncePerScrape(() => segments.figures());
  const one = (name: string, help: string, read: () => number): void => publish(registry, name, help, read);
  const byTag = (name: string, help: string, read: ReadTag, merge = sum): void =>
    publish(registry, name, help, () => figureByTag(tags(), read, merge), 'tag');
  // A daily tag's room comes back each day, so it would always seem about to run out.
  const remaining: ReadTag = (tag) =>
    tag.daily ? undefined : remainingIds(tag, store.guard.recall(tag.tag)?.increment);

  byTag('ids_issued_total', 'IDs issued by this node.', (tag) => tag.issued);
  byTag('buffered_ids', 'IDs that this node holds in memory.', (tag) => (tag.ordered ? undefined : tag.held));
  byTag('waiting_calls', 'Calls waiting for a lease.', (tag) => tag.waiting);
  byTag('tag_used_ratio', "Share of the tag's range that is leased or skipped.", (tag) => tag.used, Math.max);
  byTag('tag_remaining_ids', "IDs left below the tag's max.", remaining, Math.min);

  one('store_up', 'Whether the store answered a recent heartbeat.', () => Number(heartbeat.isFresh));
  one('leases_total', 'Blocks leased.', () => telemetry.leases);
  one('lease_duration_seconds_total', 'Time spent on the blocks leased.', () => telemetry.leaseSeconds);
  one('lease_retries_total', 'Attempts at a lease that were lost or failed.', () => telemetry.leaseRetries);
  one('lease_failures_total', 'Leases given up at their deadline.', () => telemetry.leaseFailures);
  publish(
    registry,
    'rewinds_total',
    'Times that the rewind guard acted.',
    () => Object.entries(telemetry.rewinds),
    'reason',
  );

  const seconds = (name: string, help: string, figure: 'heldMs' | 'leadMs' | 'skewMs' | 'remainingMs'): void =>
    one(`${name}_seconds`, help, () => snowflakes.figures()[figure] / 1000);
  one('snowflakes_issued_total', 'Snowflakes issued by this node.', () => snowflakes.figures().issued);
  one('snowflake_worker', 'The worker number held, or -1.', () => snowflakes.figures().worker ?? -1);
  seconds('snowflake_leased', 'How long snowflakes can be issued with the store down.', 'heldMs');
  seconds('snowflake_lead', "How far the snowflakes' time is ahead of the clock.", 'leadMs');
  seconds('snowflake_remaining', "Time until the layout's range ends.", 'remainingMs');
  seconds('clock_skew', "How far this machine's clock is ahead of the store's.", 'skewMs');
}
