import { SegmintError } from '../errors.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
/** No zone's clocks are this far from UTC. */
const MAX_OFFSET_MS = 16 * HOUR_MS;

export interface Day {
  /** As yyyymmdd. */
  readonly date: number;
  readonly startMs: number;
  /** The next day's start. */
  readonly endMs: number;
}

/**
 * The days of one time zone. A day starts when the zone's clocks first show its date or a later one, so days follow
 * each other in order even where clocks are set back across midnight.
 */
export class Calendar {
  /** The zone's name as this runtime spells it, which is the same for its aliases. */
  readonly zone: string;
  readonly #format: Intl.DateTimeFormat;
  /** Two, since near midnight the next day is asked for as often as today. */
  #recent: Day[] = [];

  constructor(zone: string) {
    try {
      this.#format = new Intl.DateTimeFormat('en-US', { timeZone: zone, timeZoneName: 'longOffset' });
    } catch (cause) {
      const got = JSON.stringify(String(zone).slice(0, 140));
      const message = `zone must name a time zone, such as UTC or Asia/Shanghai; got ${got}`;
      throw new SegmintError('SEGMINT_INVALID_ARGUMENT', message, { cause });
    }
    this.zone = this.#format.resolvedOptions().timeZone;
  }

  dayAt(ms: number): Day {
    const known = this.#recent.find(({ startMs, endMs }) => ms >= startMs && ms < endMs);
    if (known) return known;
    let midnight = Math.floor((ms + this.#offsetMs(ms)) / DAY_MS) * DAY_MS;
    if (this.#firstShowing(midnight + DAY_MS) <= ms) midnight += DAY_MS;
    const date = Number(new Date(midnight).toISOString().slice(0, 10).replaceAll('-', ''));
    const day = { date, startMs: this.#firstShowing(midnight), endMs: this.#firstShowing(midnight + DAY_MS) };
    this.#recent = [day, ...this.#recent.slice(0, 1)];
    return day;
  }

  /** The first moment at which the clocks show `local` or later. A zone changes its offset once at most around it. */
  #firstShowing(local: number): number {
    const hasShown = (ms: number): boolean => ms + this.#offsetMs(ms) >= local;
    const byOldOffset = local - this.#offsetMs(local - MAX_OFFSET_MS);
    if (hasShown(byOldOffset) && !hasShown(byOldOffset - 1)) return byOldOffset;
    let [before, after] = [local - MAX_OFFSET_MS, local + MAX_OFFSET_MS];
    while (after - before > 1) {
      const middle = Math.floor((before + after) / 2);
      if (hasShown(middle)) after = middle;
      else before = middle;
    }
    return after;
  }

  #offsetMs(ms: number): number {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT(\D)(\d+):(\d+)(?::(\d+))?/.exec(this.#format.format(ms)) ?? [];
    return (sign === '+' ? 1000 : -1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  }
}
