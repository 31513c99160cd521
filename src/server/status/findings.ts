import { groupBy, type NonEmpty } from '../../group-by.js';
import { nextStep } from '../../reshard/next-step.js';
import type { ReshardStatus } from '../../reshard/status.js';
import { DAY_MS, DEAD_AFTER_MS } from '../../store/core/timing.js';
import { WARN_AT_USED, headroomMend } from '../../store/tags/headroom.js';
import { formatCount, formatShare, formatSpan } from './format.js';
import type { RouterStatus, TableStatus } from './read-router.js';
import type { Fleet, OwnStatus, Status, TagStatus } from './read-status.js';

/** The limits are those of monitoring/alerts.yaml. */
const RUNNING_OUT_SECONDS = 7 * 86_400;
const MAX_SKEW_MS = 1000;
const MAX_PREPARED_MS = 60_000;
const STUCK_SECONDS = 600;
const MAX_QUEUED_REPAIRS = 1000;
const RECENT_MS = 15 * 60_000;
const LEVELS = ['failure', 'warning', 'note'] as const;

/** Something that an operator should know. A `note` needs no action now, and leaves the system well. */
export interface Finding {
  readonly level: (typeof LEVELS)[number];
  readonly what: string;
  readonly mend: string;
}

const failure = (what: string, mend: string): Finding => ({ level: 'failure', what, mend });
const warning = (what: string, mend: string): Finding => ({ level: 'warning', what, mend });
const note = (what: string, mend: string): Finding => ({ level: 'note', what, mend });
type Maybe = Finding | false | undefined;

/** The gravest first. */
export function findingsOf(status: Status): Finding[] {
  const { fleet, own, router } = status;
  const outage = storeOutage(status);
  const all: Maybe[] = [
    outage,
    ...(router ? routerFindings(router) : []),
    ...(fleet.value?.tags.map(tagFinding) ?? []),
    // Nodes that can't write their heartbeats look dead, and lose their worker slots.
    ...(fleet.value && !outage ? [...fleetFindings(fleet.value), ...snowflakeFindings(own)] : []),
    ...ownFindings(own),
  ];
  return LEVELS.flatMap((level) => all.filter((each): each is Finding => !!each && each.level === level));
}

function storeOutage({ store, fleet, own }: Status): Maybe {
  const cause = fleet.failure ?? own.heartbeatFailure;
  return (
    cause !== undefined &&
    failure(
      `The store ${store.location} can't be ${fleet.value ? 'written' : 'read'}: ${cause}.`,
      "Bring the database back. Don't restart nodes: they go on serving the IDs that they hold, and would lose them.",
    )
  );
}

export function secondsLeft({ tag, left, perSecond }: TagStatus): number | undefined {
  return perSecond && !tag.daily ? left / perSecond : undefined;
}

function tagFinding(status: TagStatus): Maybe {
  const { tag, left } = status;
  const [name, today, seconds] = [`Tag "${tag.tag}"`, tag.daily ? ' for today' : '', secondsLeft(status) ?? Infinity];
  if (left === 0) {
    const what = `${name} has no IDs left to lease${today}. Nodes serve only those that they still hold.`;
    return failure(what, `${headroomMend(tag)}.`);
  }
  if (seconds < RUNNING_OUT_SECONDS)
    return failure(`${name} will run out in about ${formatSpan(seconds)}.`, `${headroomMend(tag)}.`);
  return (
    tag.used >= WARN_AT_USED &&
    warning(`${name} has used ${formatShare(tag.used)} of its range${today}.`, `${headroomMend(tag)}.`)
  );
}

function fleetFindings({ nodes, nowMs, doubtedMs }: Fleet): Maybe[] {
  const silent = nodes.filter(({ state }) => state === 'silent');
  return [
    ...silent.map(({ id, silentMs }) =>
      warning(
        `Node ${id} has been silent for ${formatSpan(silentMs / 1000)}.`,
        `If it should be running, read its log. If it is gone for good, it is given up in ` +
          `${formatSpan((DEAD_AFTER_MS - silentMs) / 1000)}, and until then "segmint tag advance" needs --forget ${id}.`,
      ),
    ),
    nowMs - doubtedMs < RECENT_MS &&
      note(
        `The store was restarted, replaced or restored ${formatSpan((nowMs - doubtedMs) / 1000)} ago, so tags skip forward.`,
        'If it came from a backup, run "segmint store restored" once.',
      ),
  ];
}

function snowflakeFindings({ snowflakes: { worker, skewMs, remainingMs } }: OwnStatus): Maybe[] {
  return [
    worker === undefined &&
      warning('This node has no worker slot, so it issues no snowflakes.', 'Widen SEGMINT_WORKERS.'),
    Math.abs(skewMs) > MAX_SKEW_MS &&
      warning(
        `This node's clock is ${formatSpan(Math.abs(skewMs) / 1000)} off the store's.`,
        'Fix time synchronisation. IDs stay unique meanwhile.',
      ),
    remainingMs < 365 * DAY_MS &&
      warning(
        `The snowflake layout ends in ${formatSpan(Math.max(0, remainingMs) / 1000)}.`,
        'Move to another kind of ID.',
      ),
  ];
}

function ownFindings({ draining, listening: { tlsExpiresMs = Infinity } }: OwnStatus): Maybe[] {
  const leftMs = tlsExpiresMs - Date.now();
  return [
    draining && warning('This node is stopping.', 'Send callers to another.'),
    leftMs < 14 * DAY_MS &&
      warning(
        `This node's certificate ${leftMs > 0 ? `expires in ${formatSpan(leftMs / 1000)}` : 'has expired'}.`,
        'Renew it, and restart the node.',
      ),
  ];
}

function routerFindings({ sources, tables, reshards, lostCommits, oldestPreparedMs }: RouterStatus): Maybe[] {
  const down = sources.filter((source) => source.failure !== undefined);
  return [
    ...down.map(({ name, failure: cause }) =>
      failure(
        cause?.startsWith(`Source ${name} `) ? `${cause}.` : `Source ${name} can't be read: ${cause}.`,
        'Bring it back. Statements that need its shards fail meanwhile.',
      ),
    ),
    ...lostCommits.map((message) => failure(message, '')),
    oldestPreparedMs > MAX_PREPARED_MS &&
      failure(
        `A transaction across sources has held its locks for ${formatSpan(oldestPreparedMs / 1000)}.`,
        'Bring back the source that holds its decision.',
      ),
    ...tables.map(missingShards),
    ...[...groupBy(reshards.value ?? [], ({ move }) => move).values()].map(moveFinding),
    reshards.failure !== undefined &&
      down.length === 0 &&
      warning(`The progress of reshards can't be read: ${reshards.failure}.`, 'Run "segmint doctor".'),
  ];
}

function missingShards({ name, isCreated, shards }: TableStatus): Maybe {
  const missing = isCreated ? shards.filter(({ size }) => size === 'missing') : [];
  return (
    missing[0] &&
    failure(
      `Table ${name} lacks ${missing.length === 1 ? 'its shard' : `${missing.length} shards, such as`} ${missing[0].name}.`,
      'Unless DDL on it is under way, restore what is missing from a backup.',
    )
  );
}

export function reshardState(job: ReshardStatus): 'running' | 'failed' | 'waiting' | 'stopped' {
  if (job.isRunning) return 'running';
  if (job.failure) return 'failed';
  return job.phase === 'verified' || job.phase === 'finished' ? 'waiting' : 'stopped';
}

/** The tables of one move share their phase and their runner. */
function moveFinding(jobs: NonEmpty<ReshardStatus>): Maybe {
  const [job] = jobs;
  const subject = `The reshard of ${jobs.map(({ table }) => table).join(', ')}`;
  const [state, next] = [reshardState(job), `${nextStep(job.phase, ` ${job.table}`, job.readPercent)}.`];
  const objection = jobs.find((each) => each.objection)?.objection;
  const idleSeconds = Math.min(...jobs.map((each) => each.secondsSinceProgress));
  const queued = jobs.reduce((sum, each) => sum + (each.queuedRepairs ?? 0), 0);
  if (state === 'failed') return failure(`${subject} failed: ${job.failure}.`, `Mend that. ${next}`);
  if (objection) return failure(objection, 'Mend that router, or roll the reshard back.');
  if (state === 'stopped') return warning(`${subject} has stopped in phase "${job.phase}".`, next);
  if (state === 'running' && idleSeconds > STUCK_SECONDS)
    return warning(`${subject} has made no progress for ${formatSpan(idleSeconds)}.`, "Read its command's output.");
  if (queued > MAX_QUEUED_REPAIRS) {
    const what = `${subject} has ${formatCount(queued)} changes that the new layout has yet to get.`;
    return warning(what, 'Check that its sources are up.');
  }
  return state === 'waiting' && note(`${subject} is ${job.phase}, and waits for you.`, next);
}
