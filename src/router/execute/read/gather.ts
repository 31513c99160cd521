import { invariant } from '../../../errors.js';
import { codecOf } from '../../../mysql/values/index.js';
import {
  type FinishRead,
  type Input,
  type KeyMatch,
  limitSql,
  scratchName,
  type Slot,
} from '../../plan/select/read-plan.js';
import { filled } from '../../plan/slots.js';
import type { Execution } from '../execution.js';
import type { Batch } from './batches.js';
import { ByteBudget, refuseBytes, TooMuchToHold } from './byte-budget.js';
import { joined, readAll } from './send.js';

export type RawRow = (Buffer | null)[];

const maxKeys = 5000;

/** Reads a statement's inputs from the shards, within the limits on gathering. */
export class Gathering {
  /** The inputs that have been read, each value as its codec selects it. */
  readonly gathered = new Map<Input, Batch<RawRow>>();
  readonly #plan: FinishRead;
  readonly #execution: Execution;

  constructor(plan: FinishRead, execution: Execution) {
    this.#plan = plan;
    this.#execution = execution;
  }

  /** The inputs that must be copied, and have not been read. */
  get missing(): Input[] {
    return this.#plan.inputs.filter((input) => input.copied === 'always' && !this.gathered.has(input));
  }

  /** Reads first the inputs that turn out to be small and whose keys narrow others. */
  async readSmall(): Promise<void> {
    const { inputs } = this.#plan;
    const untried = new Set(inputs.filter(({ suppliesKeys }) => suppliesKeys));
    const maxRows = Math.min(maxKeys, this.#execution.limits.maxGatheredRows);
    const isWorthTrying = ({ number, narrowed, matches }: Input): boolean =>
      (narrowed || matches.some((match) => this.#rowsOf(match))) &&
      inputs.some((user) => !this.gathered.has(user) && user.matches.some(({ input }) => input === number));
    for (let next; (next = [...untried].find(isWorthTrying));) {
      untried.delete(next);
      const read = (await this.#read([next], maxRows))?.get(next);
      if (read && read.rows.length <= maxRows) this.gathered.set(next, read);
    }
  }

  async readRest(): Promise<void> {
    const { maxGatheredRows, maxGatheredBytes } = this.#execution.limits;
    const read = (await this.#read(this.missing, maxGatheredRows)) ?? refuseBytes(maxGatheredBytes);
    for (const [input, rows] of read) this.gathered.set(input, rows);
    if (sum([...this.gathered.values()], ({ rows }) => rows.length) > maxGatheredRows)
      throw new TooMuchToHold(`${maxGatheredRows} rows`, 'maxGatheredRows');
  }

  /** Fills a slot by what has been gathered so far. */
  textOf(slot: Slot, maxRows = Infinity): string {
    if (slot.slot === 'limit') return limitSql(slot, maxRows);
    const input = this.#plan.inputs[slot.input];
    invariant(input, 'a slot names an input of its plan');
    if (slot.slot === 'keys') return input.matches.map((match) => this.#condition(match)).join(' AND ');
    if (input.copied === 'always' || this.gathered.has(input)) return scratchName(slot.input, slot.copy);
    return filled(input.inPlace, (inner) => this.textOf(inner));
  }

  #rowsOf({ input }: KeyMatch): RawRow[] | undefined {
    const supplier = this.#plan.inputs[input];
    return supplier && this.gathered.get(supplier)?.rows;
  }

  #condition(match: KeyMatch): string {
    const values = this.#rowsOf(match)?.flatMap((row) => row[match.column] ?? []);
    if (!values) return 'TRUE';
    const keys = new Map(values.map((bytes) => [bytes.toString('latin1'), bytes]));
    return keys.size > 0 ? codecOf(match.type).oneOf(match.sql, [...keys.values()]) : 'FALSE';
  }

  /** Each step gives one row more than `maxRows` if it has them. Undefined when they would pass the limit on bytes. */
  async #read(inputs: readonly Input[], maxRows: number): Promise<Map<Input, Batch<RawRow>> | undefined> {
    const { shards, limits } = this.#execution;
    const bytesOf = (row: RawRow): number => sum(row, (bytes) => bytes?.length ?? 0);
    const roomBytes = limits.maxGatheredBytes - sum([...this.gathered.values()], ({ rows }) => sum(rows, bytesOf));
    const budget = new ByteBudget(roomBytes, limits.onGathered);
    const answers = await readAll<RawRow>(
      shards,
      inputs.flatMap(({ steps }) => steps),
      (slot) => this.textOf(slot, maxRows + 1),
      {
        options: budget.options,
        locks: this.#plan.locks,
      },
    );
    if (budget.exceeded) return undefined;
    return new Map(inputs.map((input) => [input, joined(answers.filter(({ step }) => input.steps.includes(step)))]));
  }
}

function sum<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}
