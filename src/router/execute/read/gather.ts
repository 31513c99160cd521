import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { cellsOf } from '../../../mysql/protocol/rows.js';
import { codecOf } from '../../../mysql/values/index.js';
import { settle } from '../../../settle.js';
import type { Overflow } from '../../backend/link.js';
import {
  type FinishRead,
  type Input,
  type KeyMatch,
  limitSql,
  scratchName,
  type Slot,
  type Step,
} from '../../plan/select/read-plan.js';
import { filled } from '../../plan/slots.js';
import { Overtaken } from '../../transaction/between-commits.js';
import type { Execution } from '../execution.js';
import type { Batch } from './batches.js';
import { ByteBudget, Guard } from './byte-budget.js';
import { type Part, readTogether } from './read-together.js';
import type { Scratch } from './scratch.js';
import { inLockOrder, joined, readAll } from './send.js';

const maxKeys = 5000;
const maxSmallBytes = 2 ** 21;
/** Each step numbers its rows in a range of its own, so their order does not depend on which source is quicker. */
const numbersPerStep = 1e10;

/** Brings a statement's inputs from the shards to the source that finishes it. */
export class Gathering {
  /** The inputs that are held in memory, as text rows with each value as its codec selects it. */
  readonly #small = new Map<Input, Batch<Buffer>>();
  /** What narrowed each of those when it was read. */
  readonly #smallConditions = new Map<Input, string>();
  readonly #plan: FinishRead;
  readonly #execution: Pick<Execution, 'shards' | 'limits'>;

  constructor(plan: FinishRead, execution: Pick<Execution, 'shards' | 'limits'>) {
    this.#plan = plan;
    this.#execution = execution;
  }

  /** Whether the last step reads any temporary table. Known after `readSmall`. */
  get copiesAny(): boolean {
    return this.#plan.inputs.some((input) => this.#isCopied(input));
  }

  /** Reads first the inputs that turn out to be small and whose keys narrow others. */
  async readSmall(): Promise<void> {
    const { inputs, locks } = this.#plan;
    const { shards, limits } = this.#execution;
    const untried = new Set(inputs.filter(({ suppliesKeys }) => suppliesKeys));
    const maxRows = Math.min(maxKeys, limits.maxGatheredRows);
    const isWorthTrying = ({ number, narrowed, matches }: Input): boolean =>
      (narrowed || matches.some((match) => this.#rowsOf(match))) &&
      inputs.some((user) => !this.#small.has(user) && user.matches.some(({ input }) => input === number));
    for (let next; (next = [...untried].find(isWorthTrying));) {
      untried.delete(next);
      const budget = new ByteBudget(Math.min(maxSmallBytes, limits.maxGatheredBytes), undefined);
      const options = { ...budget.options, format: 'text packets' as const };
      const textOf = (slot: Slot): string => this.textOf(slot, maxRows + 1);
      const read = joined(await readAll<Buffer>(shards, next.steps, textOf, { options, locks }));
      if (budget.exceeded || read.rows.length > maxRows) continue;
      this.#smallConditions.set(next, this.#conditionOn(next));
      this.#small.set(next, read);
    }
  }

  /** Streams every input that is to be copied, from all sources at once, and no faster than `scratch` stores the rows. */
  async copyTo(scratch: Scratch): Promise<void> {
    const { inputs, last, locks } = this.#plan;
    const { shards, limits } = this.#execution;
    const guard = new Guard(limits);
    // Without a snapshot, a source gives all of its rows in one statement, and so gives the small inputs again.
    const isTogether = shards.snapshot.isAbsent && !locks && inputs.length > 1;
    const held = isTogether ? new Map<Input, Batch<Buffer>>() : this.#small;
    for (const { rows } of held.values()) guard.count(rows);
    let failure: Error | undefined;
    const partOf = (input: Input, step: Step, place: number): Part => {
      let number = place * numbersPerStep + 1;
      const checkKeys = this.#keysCheck(input);
      const take: Overflow = (given, fields) => {
        if (failure) throw failure;
        const rows = given as Buffer[];
        guard.count(rows);
        checkKeys?.(rows);
        const waiting = scratch.add(input, { rows, fields }, number);
        number += rows.length;
        return waiting?.then(() => true);
      };
      return { step, width: input.columns.length, take };
    };
    const parts = inputs
      .filter((input) => this.#isCopied(input) && !held.has(input))
      .flatMap((input) => input.steps.map((step, place) => partOf(input, step, place)));
    const groups = groupBy(parts, (part) => (isTogether ? part.step.source : part));
    const copies = Array.from(groups.values(), (group) => ({ step: group[0].step, group }));
    const copy = ({ group }: { group: Part[] }): Promise<void> =>
      readTogether(shards, group, (slot) => this.textOf(slot, limits.maxGatheredRows + 1)).catch((error) => {
        throw (failure ??= error as Error);
      });
    const copyAll = (some: typeof copies): Promise<unknown> => inLockOrder(some, locks, copy);
    const own = copies.filter(({ step }) => step.source === last.source);
    if (own.length === 0) await copyAll(copies);
    else if (locks) await scratch.whileReadingOwn(() => copyAll(copies));
    else await settle([scratch.whileReadingOwn(() => copyAll(own)), copyAll(copies.filter((c) => !own.includes(c)))]);
    // These come last, since storing rows changes the mode and time zone of a connection that may have had to read.
    for (const [input, batch] of held) await scratch.add(input, batch, 1);
  }

  /** Fills a slot by what has been gathered so far. */
  textOf(slot: Slot, maxRows = Infinity): string {
    if (slot.slot === 'limit') return limitSql(slot, maxRows);
    const input = this.#plan.inputs[slot.input];
    invariant(input, 'a slot names an input of its plan');
    if (slot.slot === 'keys') return this.#smallConditions.get(input) ?? this.#conditionOn(input);
    if (this.#isCopied(input)) return scratchName(slot.input, slot.copy);
    return filled(input.inPlace, (inner) => this.textOf(inner));
  }

  #isCopied(input: Input): boolean {
    return input.copied === 'always' || this.#small.has(input);
  }

  #rowsOf({ input }: KeyMatch): Buffer[] | undefined {
    const supplier = this.#plan.inputs[input];
    return supplier && this.#small.get(supplier)?.rows;
  }

  /** For a small input that is read again. The others are narrowed by the keys that it had the first time. */
  #keysCheck(input: Input): ((rows: readonly Buffer[]) => void) | undefined {
    const first = this.#small.get(input);
    if (!first) return undefined;
    const matches = this.#plan.inputs.flatMap((user) => user.matches).filter((match) => match.input === input.number);
    const keysOf = (row: Buffer): string[] =>
      matches.flatMap(({ column }) => {
        const bytes = cellsOf(row)[column];
        return bytes ? `${column} ${bytes.toString('latin1')}` : [];
      });
    const known = new Set(first.rows.flatMap(keysOf));
    return (rows) => {
      if (!rows.flatMap(keysOf).every((key) => known.has(key))) throw new Overtaken();
    };
  }

  #conditionOn({ matches }: Input): string {
    return matches.map((match) => this.#condition(match)).join(' AND ');
  }

  #condition(match: KeyMatch): string {
    const values = this.#rowsOf(match)?.flatMap((row) => cellsOf(row)[match.column] ?? []);
    if (!values) return 'TRUE';
    const keys = new Map(values.map((bytes) => [bytes.toString('latin1'), bytes]));
    return keys.size > 0 ? codecOf(match.type).oneOf(match.sql, [...keys.values()]) : 'FALSE';
  }
}
