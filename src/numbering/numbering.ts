import { SegmintError } from '../errors.js';
import type { Daily } from '../ids.js';
import { Calendar } from './calendar.js';
import { Permutation } from './permutation.js';

/** With a date before them, more would not fit a BIGINT. */
export const MAX_DAY_DIGITS = 11;
/** A clock that is set back by less than this across midnight doesn't bring yesterday back. */
const MAX_STEP_BACK_MS = 3_600_000;

/** What a daily or scrambled tag's IDs depend on. None of it ever changes. */
export interface NumberingRule {
  readonly daily: Daily | undefined;
  /** The range of a tag that is not daily. */
  readonly start: bigint;
  readonly max: bigint;
  /** In hex. Only a scrambled tag has one. */
  readonly key: string | undefined;
}

/** The IDs that one counter runs through: those of a day, or all that the tag has. */
export interface Span {
  readonly start: bigint;
  readonly max: bigint;
  /** As yyyymmdd. */
  readonly date: number | undefined;
  readonly startMs: number;
  readonly endMs: number;
}

export interface DecodedId {
  /** The ID as it was before scrambling. */
  readonly counter: bigint;
  /** For a daily tag: the date as yyyy-mm-dd, and the counter's part after it. */
  readonly date?: string;
  readonly number?: number;
}

/** The arithmetic of a daily or scrambled tag. Its key is in a private field, which no log or JSON shows. */
export class Numbering {
  readonly tag: string;
  readonly daily: Daily | undefined;
  readonly scrambled: boolean;
  readonly #rule: NumberingRule;
  readonly #calendar: Calendar | undefined;
  readonly #dayScale: bigint;
  #permutation: Permutation | undefined;

  constructor(tag: string, rule: NumberingRule) {
    this.tag = tag;
    this.daily = rule.daily;
    this.scrambled = rule.key !== undefined;
    this.#rule = rule;
    this.#calendar = rule.daily && new Calendar(rule.daily.zone);
    this.#dayScale = 10n ** BigInt(rule.daily?.digits ?? 0);
  }

  spanAt(nowMs: number): Span {
    const day = this.#calendar?.dayAt(nowMs);
    if (day) return { ...this.#rangeOfDay(BigInt(day.date)), ...day };
    return { start: this.#rule.start, max: this.#rule.max, date: undefined, startMs: 0, endMs: Infinity };
  }

  /** The next day, when it is so near that it may have begun before the clock was set back. */
  nearSpanAfter({ endMs }: Span, nowMs: number): Span | undefined {
    return endMs - nowMs <= MAX_STEP_BACK_MS ? this.spanAt(endMs) : undefined;
  }

  /** The permutation of the range that holds `id`. */
  permutationOf(id: bigint): Permutation {
    const last = this.#permutation;
    if (last && id >= last.first && id <= last.last) return last;
    const { start, max } = this.#rangeOf(id);
    return (this.#permutation = new Permutation(Buffer.from(this.#rule.key ?? '', 'hex'), start, max));
  }

  decode(id: bigint): DecodedId {
    const { start, max } = this.#rangeOf(id);
    const date = String(id / this.#dayScale).replace(/^(\d{4})(\d\d)(\d\d)$/, '$1-$2-$3');
    if (id < start || id > max || (this.daily && !new Date(date).toJSON()?.startsWith(`${date}T`))) {
      throw new SegmintError('SEGMINT_INVALID_ARGUMENT', `${id} is not an ID that tag "${this.tag}" can give`);
    }
    const counter = this.scrambled ? this.permutationOf(id).unscramble(id) : id;
    return this.daily ? { counter, date, number: Number(counter % this.#dayScale) } : { counter };
  }

  #rangeOf(id: bigint): Pick<Span, 'start' | 'max'> {
    return this.daily ? this.#rangeOfDay(id / this.#dayScale) : this.#rule;
  }

  #rangeOfDay(date: bigint): Pick<Span, 'start' | 'max'> {
    return { start: date * this.#dayScale + 1n, max: (date + 1n) * this.#dayScale - 1n };
  }
}
