import type { Allocator } from '../../allocator/allocator.js';
import type { SnowflakeFigures } from '../../allocator/snowflakes.js';
import { DEAD_AFTER_MS, SILENT_AFTER_MS } from '../../store/core/timing.js';
import type { NodeRow } from '../../store/fleet/nodes.js';
import type { Slot } from '../../store/fleet/workers.js';
import type { Traces } from '../../store/history/history.js';
import { type Point, rateOf } from '../../store/history/trace.js';
import type { Tag } from '../../store/tags/tag-settings.js';
import { remainingIds } from '../allocator-metrics.js';
import type { Listening, Service } from '../service.js';
import { attempt, type Reading } from './attempt.js';
import type { RouterStatus } from './read-router.js';

export interface TagStatus {
  readonly tag: Tag;
  /** The IDs that are not yet leased. */
  readonly left: number;
  /** Undefined for a tag that has not been sampled. */
  readonly points: readonly Point[] | undefined;
  readonly perSecond: number | undefined;
}

/** What the store says, which is the same through every node. Times are by its clock. */
export interface Fleet {
  readonly nowMs: number;
  readonly sampledMs: number | undefined;
  /** When the database last restarted or was replaced with no node to vouch for it, or 0. */
  readonly doubtedMs: number;
  /** Fullest first. */
  readonly tags: TagStatus[];
  readonly nodes: (NodeRow & { state: 'silent' | 'live' | 'gone'; slot: Slot | undefined })[];
}

/** What only this node knows. */
export interface OwnStatus {
  readonly id: string;
  readonly draining: boolean;
  readonly needsToken: boolean;
  readonly listening: Listening;
  /** Why its heartbeats fail, if they do. */
  readonly heartbeatFailure: string | undefined;
  readonly buffers: { tag: string; ordered: boolean; held: number; perSecond: number }[];
  readonly snowflakes: SnowflakeFigures;
}

export interface Status {
  readonly store: { id: string; location: string };
  readonly own: OwnStatus;
  readonly fleet: Reading<Fleet>;
  /** Undefined without a shard file. */
  readonly router: RouterStatus | undefined;
}

export async function readStatus({ allocator, router, draining, access, listening }: Service): Promise<Status> {
  const { store, heartbeat, segments, snowflakes } = allocator;
  const [fleet, routerStatus] = await Promise.all([
    attempt(() => readFleet(allocator)),
    router && (await import('./read-router.js')).readRouter(router),
  ]);
  // The store's work is retried for longer than the page waits, so its error has not arrived yet.
  const cause = store.database.recentFailure;
  return {
    store,
    fleet: fleet.value ? fleet : { failure: cause ?? fleet.failure },
    router: routerStatus,
    own: {
      id: heartbeat.nodeId,
      draining,
      needsToken: !access.isOpen,
      listening,
      heartbeatFailure: heartbeat.isFresh ? undefined : (cause ?? 'it does not answer'),
      buffers: segments.figures(),
      snowflakes: snowflakes.figures(),
    },
  };
}

async function readFleet({ store }: Allocator): Promise<Fleet> {
  const [{ nowMs, epoch }, tags, nodes, slots, { sampledMs, byTag }] = await Promise.all([
    store.database.run((sql) => store.epochs.observe(sql)),
    store.tags.list(),
    store.nodes.list(),
    store.workers.list(),
    // An account may have no right to this table, which serving IDs does not need.
    store.history.read().catch((): Traces => ({ sampledMs: undefined, byTag: new Map() })),
  ]);
  return {
    nowMs,
    sampledMs,
    doubtedMs: epoch.doubtedMs,
    tags: tags
      .sort((a, b) => b.used - a.used)
      .map((tag) => {
        const { row, points } = byTag.get(tag.tag) ?? {};
        return {
          tag,
          left: remainingIds(tag, row?.increment),
          points,
          perSecond: points && rateOf(points, sampledMs ?? nowMs),
        };
      }),
    nodes: nodes.map((node) => ({
      ...node,
      state: node.silentMs < SILENT_AFTER_MS ? 'live' : node.silentMs < DEAD_AFTER_MS ? 'silent' : 'gone',
      slot: slots.find(({ holder }) => holder === node.id),
    })),
  };
}
