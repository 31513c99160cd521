import { SegmintError } from '../../errors.js';
import type { Daily } from '../../ids.js';
import { checkCount, toId } from '../../limits.js';
import { Calendar } from '../../numbering/calendar.js';
import { MAX_DAY_DIGITS, type NumberingRule } from '../../numbering/numbering.js';
import type { TagSettings } from '../tags/tag-settings.js';
import { MAX_NUMBERED_NAME } from './row-names.js';

const DEFAULT_ZONE = 'UTC';

export function isNumbered({ daily, scrambled }: Pick<TagSettings, 'daily' | 'scrambled'>): boolean {
  return Boolean(daily ?? scrambled);
}

/** Refuses settings that can't work together, and fills in the zone. */
export function checkNumbered(tag: string, { daily, scrambled, ordered, start, max }: TagSettings): Daily | undefined {
  if (tag.length > MAX_NUMBERED_NAME) {
    throw invalid(`The name of a daily or scrambled tag has at most ${MAX_NUMBERED_NAME} characters`);
  }
  if (scrambled && ordered) throw invalid("scrambled and ordered can't be combined: scrambled IDs have no order");
  if (!daily) return undefined;
  if (start !== undefined || max !== undefined) {
    const setting = start === undefined ? 'max' : 'start';
    throw invalid(`daily and ${setting} can't be combined: each day runs from 1 to the end of its digits`);
  }
  const { digits, zone = DEFAULT_ZONE } = daily;
  new Calendar(zone);
  return { digits: checkCount(digits, MAX_DAY_DIGITS, 'daily digits'), zone };
}

/** Refuses settings that differ from those of a tag that exists. One that is left out differs from nothing. */
export function checkUnchanged(tag: string, rule: NumberingRule, { daily, scrambled, start, max }: TagSettings): void {
  const isScrambled = rule.key !== undefined;
  if (scrambled !== undefined && scrambled !== isScrambled)
    throw fixed(tag, `is ${isScrambled ? '' : 'not '}scrambled`);
  if (!rule.daily) {
    if (daily) throw fixed(tag, 'is not daily');
    if (toId(start ?? rule.start, 'start') !== rule.start) throw fixed(tag, `is scrambled with start ${rule.start}`);
    if (toId(max ?? rule.max, 'max') !== rule.max) throw fixed(tag, `is scrambled with max ${rule.max}`);
    return;
  }
  const { digits, zone } = rule.daily;
  checkNumbered(tag, { daily: rule.daily, start, max });
  if (daily && (daily.digits !== digits || new Calendar(daily.zone ?? zone).zone !== new Calendar(zone).zone)) {
    throw fixed(tag, `is daily with ${digits} digits in zone ${zone}`);
  }
}

export function fixed(tag: string, state: string): SegmintError {
  return new SegmintError('SEGMINT_CONFLICT', `Tag "${tag}" exists and ${state}, which can't be changed`);
}

function invalid(message: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
}
