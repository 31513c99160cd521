import type { Allocator } from '../../allocator/allocator.js';
import type { SnowflakeFigures } from '../../allocator/snowflakes.js';
import { SegmintError } from '../../errors.js';
import { SILENT_AFTER_MS } from '../../store/core/timing.js';
import type { NodeRow } from '../../store/fleet/nodes.js';
import type { Tag } from '../../store/tags/tag-settings.js';
import type { Slot } from '../../store/fleet/workers.js';
import { withDeadline } from '../../waiting.js';
import { remainingIds } from '../allocator-metrics.js';
import type { Service } from '../service.js';
import type { IssueRates } from './issue-rates.js';
import type { TableStatus } from './read-tables.js';

/** The page matters most during an outage, so it waits only briefly for any database. */
const READ_TIMEOUT_MS = 3000;

export interface TagStatus {
  readonly tag: Tag;
  /** Undefined for a tag that this node has not served. */
  readonly held: number | undefined;
  readonly perSecond: number | undefined;
  readonly secondsLeft: number | undefined;
}

export interface Status {
  readonly problems: string[];
  readonly draining: boolean;
  readonly nodeId: string;
  readonly store: { id: string; location: string };
  readonly tags: TagStatus[];
  readonly nodes: (NodeRow & { live: boolean })[];
  readonly slots: Slot[];
  readonly snowflakes: SnowflakeFigures;
  /** Undefined without a shard file. */
  readonly tables: TableStatus[] | undefined;
}

export async function readStatus({ allocator, router, draining, log }: Service, rates: IssueRates): Promise<Status> {
  const { store, heartbeat, snowflakes } = allocator;
  const problems: string[] = [];
  const attempt = <T>(what: string, read: () => Promise<T>): Promise<T | undefined> =>
    withDeadline(READ_TIMEOUT_MS, read).catch((error: Error) => {
      if (!(error instanceof SegmintError)) log.error({ stack: error.stack }, `${what} can't be read`);
      problems.push(`${what} can't be read: ${error instanceof SegmintError ? error.message : "see the node's log"}`);
      return undefined;
    });

  // Loaded on use, so that a node that serves only IDs stays small.
  const reader = router && (await import('./read-tables.js'));
  const [[tags, rows, slots] = [undefined, [], []], tables] = await Promise.all([
    attempt('The store', () => Promise.all([store.tags.list(), store.nodes.list(), store.workers.list()])),
    reader?.readTables(router!, attempt),
  ]);
  const nodes = rows.map((node) => ({ ...node, live: node.silentMs < SILENT_AFTER_MS }));
  return {
    problems,
    draining,
    nodeId: heartbeat.nodeId,
    store,
    tags: describeTags(allocator, rates, tags, Math.max(1, nodes.filter(({ live }) => live).length)),
    nodes,
    slots,
    snowflakes: snowflakes.figures(),
    tables,
  };
}

/** Nodes never call each other, so the time left assumes that each live node draws as fast as this one. */
function describeTags(
  { segments, store }: Allocator,
  rates: IssueRates,
  stored: Tag[] | undefined,
  liveNodes: number,
): TagStatus[] {
  const served = new Map(segments.figures().map((figures) => [figures.tag, figures]));
  return (stored ?? [...served.values()]).map((tag) => {
    const figures = served.get(tag.tag);
    const [held, perSecond] = [figures?.held, figures && rates.perSecond(figures)];
    const left = remainingIds(store, tag) + (held ?? 0);
    const secondsLeft = left === 0 ? 0 : perSecond ? left / (perSecond * liveNodes) : undefined;
    return { tag, held, perSecond, secondsLeft };
  });
}
