import { SegmintError } from '../../errors.js';
import type { TagState } from '../../ids.js';
import { checkCount, MAX_BLOCK, toId } from '../../limits.js';
import { newTagRow, type TagChange, type TagRow } from './tag-rows.js';

const DEFAULT_STEP = 1000;

export interface TagSettings {
  /** The first ID. Default 1. */
  start?: bigint | number | string | undefined;
  /** The smallest block that a node leases. Default 1000. */
  step?: number | undefined;
  /** The last ID. Default 2^63 - 2. */
  max?: bigint | number | string | undefined;
  /** Whether an ID requested after another was returned is always larger, at the cost of a database round trip. */
  ordered?: boolean | undefined;
  /** Each ID is the date in `zone` (default UTC) and a counter of `digits` digits, which starts again each day. */
  daily?: { digits: number; zone?: string | undefined } | undefined;
  /** Whether the counter is shuffled with a secret key, so that IDs reveal neither their order nor their number. */
  scrambled?: boolean | undefined;
  /** Your word that this name has never issued an ID. Without it, a tag made soon after a restore skips forward. */
  neverUsed?: boolean | undefined;
}

export interface Tag extends TagState {
  readonly tag: string;
  readonly step: number;
  readonly ordered: boolean;
  /** The share of the range leased or skipped, from 0 to 1. */
  readonly used: number;
}

export function describeTag({ tag, start, step, max, ordered, counter }: TagRow): Tag {
  const used = Math.min(1, Number(counter - start) / Number(max + 1n - start));
  return { tag, start, step, max, ordered, counter, used };
}

/** The row that these settings would create. */
export function rowFor(tag: string, { start, step, max, ordered }: TagSettings): TagRow {
  const row = newTagRow(tag, toId(start ?? 1n, 'start'), checkCount(step ?? DEFAULT_STEP, MAX_BLOCK, 'step'));
  const last = toId(max ?? row.max, 'max');
  if (last < row.start) throw new SegmintError('SEGMINT_INVALID_ARGUMENT', `max ${last} is below start ${row.start}`);
  return { ...row, max: last, ordered: ordered ?? false };
}

/** What given settings change in a tag that exists. Those that blocks already leased would break are refused. */
export function changeFor(row: TagRow, settings: TagSettings): TagChange | undefined {
  const asked = rowFor(row.tag, settings);
  const conflict = (problem: string): SegmintError =>
    new SegmintError('SEGMINT_CONFLICT', `Tag "${row.tag}" ${problem}`);
  if (settings.ordered !== undefined && asked.ordered !== row.ordered) {
    throw conflict(`exists and is ${row.ordered ? '' : 'not '}ordered, which can't be changed`);
  }
  if (settings.start !== undefined && asked.start > row.start && asked.start > row.floor) {
    throw conflict(`exists and started at ${row.start}. Use advance to move it to ${asked.start}`);
  }
  const max = settings.max === undefined ? row.max : asked.max;
  if (max < row.max && (max < row.counter - 1n || max < row.start)) {
    throw conflict(`has reached ${row.counter}, so its max can't be ${max}`);
  }
  const step = settings.step ?? row.step;
  return max === row.max && step === row.step ? undefined : { max, step };
}
