import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { ReadOptions, ReadPlan } from '../plan/select/read-plan.js';
import { isZeroDate } from '../plan/select/split/zero-dates.js';
import { filledIn, withBlanks } from '../plan/select/template.js';
import type { Dml } from '../sql/ast.js';
import type { Bound } from '../sql/bound.js';

/** A statement under one layout. */
export interface Planned {
  readonly number: number;
  /** The values that its templates leave blank. Undefined once its plans are known to depend on them. */
  blank: ReadonlySet<number> | undefined;
}

interface Making {
  /** Plans another call in the same way. Undefined if that way suits only these values. */
  readonly planFor: ((call: Bound<Dml>) => ReadPlan) | undefined;
  readonly shards: number;
  /** With 0, the plan stays good for ever. */
  readonly lastsMs: number;
}

/** A plan across shards is long to make, and the same read often comes again with other values. */
export class RecentPlans {
  /** Sized by about their characters of SQL. */
  readonly #plans = new LRUCache<string, ReadPlan>({ max: 500, maxSize: 2 ** 19 });

  get(statement: Planned, call: Bound<Dml>, options: ReadOptions): ReadPlan | undefined {
    const kept = canKeep(statement, call) ? this.#plans.get(nameOf(statement, call, options)) : undefined;
    return kept && hasBlanks(statement, call) ? filledIn(kept, call) : kept;
  }

  keep(statement: Planned, call: Bound<Dml>, options: ReadOptions, plan: ReadPlan, making: Making): void {
    if (!canKeep(statement, call)) return;
    const name = nameOf(statement, call, options);
    const size = (making.shards + 1) * (call.statement.sql.length + name.length);
    // Making a template copies all of that text twice more.
    if (size > this.#plans.maxSize) return;
    const kept = hasBlanks(statement, call) ? making.planFor?.(withBlanks(call, statement.blank)) : plan;
    // Planning may gain by knowing the values, as by reading a list's keys one by one.
    if (!kept || (kept !== plan && !isDeepStrictEqual(filledIn(kept, call), plan))) {
      statement.blank = undefined;
      return this.keep(statement, call, options, plan, making);
    }
    this.#plans.set(name, kept, { size, ttl: making.lastsMs });
  }
}

/** A zero date changes the modes that the steps run under. */
function canKeep({ blank }: Planned, { values, parameters }: Bound): boolean {
  return (blank !== undefined || !parameters) && !values.some(isZeroDate);
}

function hasBlanks(statement: Planned, { parameters }: Bound): statement is Planned & { blank: ReadonlySet<number> } {
  return statement.blank !== undefined && (statement.blank.size > 0 || parameters !== undefined);
}

/** All that a plan depends on. */
function nameOf({ number, blank }: Planned, { values, valueSql, parameters }: Bound, options: ReadOptions): string {
  const given = values.map((_, index) => (blank?.has(index) ? 0 : valueSql(index)));
  return JSON.stringify([number, options, parameters !== undefined, given]);
}
