import { invariant } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { cellsOf } from '../../../mysql/protocol/rows.js';
import { settle } from '../../../settle.js';
import type { Overflow } from '../../backend/link.js';
import {
  derivedCopy,
  type FinishRead,
  type Input,
  type KeyMatch,
  limitSql,
  numbersInRange,
  scratchName,
  sentTo,
  type Slot,
  type Step,
  stepsToCopy,
} from '../../plan/select/read-plan.js';
import { thresholds } from '../../plan/select/thresholds.js';
import { filled } from '../../plan/slots.js';
import { Overtaken } from '../../transaction/between-commits.js';
import type { Execution } from '../execution.js';
import type { Batch } from './batches.js';
import { ByteBudget, Guard } from './byte-budget.js';
import { keyBatches, type KeyList, listsSql, passingBatches, shardOfKey } from './key-batches.js';
import { CannotSend, Literals } from './literals.js';
import { type Part, readTogether } from './read-together.js';
import type { Copies, Scratch } from './scratch.js';
import { inLockOrder, joined, readAll } from './send.js';
import { sumsTable } from './sums-table.js';

const maxSmallBytes = 2 ** 21;

interface KeyBatches {
  readonly match: KeyMatch;
  readonly all: Iterable<Buffer[]> | AsyncIterable<Buffer[]>;
}

/** Brings a statement's inputs from the shards to the sources that use them. */
export class Gathering implements Copies {
  /** The inputs that are held in memory, as text rows with each value as its codec selects it. */
  readonly #small = new Map<Input, Batch<Buffer>>();
  /** What narrowed each of those when it was read. */
  readonly #smallLists = new Map<Input, KeyList[]>();
  readonly #keys = new Map<KeyMatch, Buffer[]>();
  /** For an input that is fetched by batches, the present one. */
  readonly #batches = new Map<Input, KeyList>();
  readonly #counts = new Map<Input, number>();
  readonly #finalCounts = new Map<Input, number>();
  /** Stands for the only input, if that is a few sums. */
  #sums: string | undefined;
  readonly #literals: Literals;
  readonly #guard: Guard;
  readonly #plan: FinishRead;
  readonly #execution: Pick<Execution, 'shards' | 'limits'>;

  constructor(plan: FinishRead, execution: Pick<Execution, 'shards' | 'limits'>) {
    this.#plan = plan;
    this.#execution = execution;
    this.#literals = new Literals(execution.shards.sources);
    this.#guard = new Guard(execution.limits);
  }

  /** Whether the last step reads any temporary table. Known after `readSmall`. */
  get copiesAny(): boolean {
    return this.#plan.inputs.some((input) => this.#isCopied(input));
  }

  /** Reads first the inputs that turn out to be small and whose keys narrow others, and one that has only sums. */
  async readSmall(): Promise<void> {
    const { inputs, locks } = this.#plan;
    const { shards, limits } = this.#execution;
    const { borrower } = shards.sources;
    // A try that finds too many rows keeps its locks, so the input on the fewest shards goes first.
    const untried = new Set(
      inputs
        .filter((input) => input.isSums || (input.suppliesKeys && !input.joinsSent))
        .sort((a, b) => (locks && a.steps.length - b.steps.length) || a.turn - b.turn),
    );
    const maxRows = Math.min(thresholds.fewRows, limits.maxGatheredRows);
    // An input that only lends its keys gains nothing from being narrowed, unless it can pass that on.
    const narrowsAny = (supplier: Input, passed = new Set<Input>()): boolean =>
      inputs.some((user) => {
        if (passed.has(user) || this.#small.has(user) || !user.matches.some(({ input }) => input === supplier.number))
          return false;
        return user.copied !== 'as keys' || (untried.has(user) && narrowsAny(user, passed.add(user)));
      });
    const isWorthTrying = (input: Input): boolean =>
      input.isSums ||
      ((input.narrowed || input.mayRepeat || input.matches.some((match) => this.#rowsOf(match))) &&
        narrowsAny(input, new Set([input])));
    for (let next; (next = [...untried].find(isWorthTrying));) {
      untried.delete(next);
      const budget = new ByteBudget(Math.min(maxSmallBytes, limits.maxGatheredBytes), undefined);
      const options = { ...budget.options, format: 'text packets' as const };
      const textOf = (slot: Slot): string => this.textOf(slot, maxRows + 1);
      const isTooMany = (rows: number): boolean => budget.exceeded || rows > maxRows;
      const forgetWarnings = borrower.markWarnings();
      const how = { options, locks, isTooMany, keepsWarnings: borrower.listsWarnings };
      const read = joined(await readAll<Buffer>(shards, next.steps, textOf, how));
      if (isTooMany(read.rows.length)) {
        forgetWarnings();
        continue;
      }
      this.#smallLists.set(next, this.#keyLists(next));
      this.#small.set(next, read);
      if (next.isSums) this.#sums = sumsTable(next, read, shards.sources.get(this.#plan.last.source).flavor);
    }
  }

  /** Streams every input that is to be copied, from all sources at once, and no faster than `scratch` stores the rows. */
  async copyTo(scratch: Scratch): Promise<void> {
    const copied = this.#plan.inputs.filter((input) => this.#isCopied(input));
    // Without a snapshot, a source gives all of its rows in one statement, and so gives the small inputs again.
    if (this.#execution.shards.snapshot.isAbsent && !this.#plan.locks && this.#plan.inputs.length > 1) {
      if (this.#plan.unsent) throw new CannotSend();
      return this.#copy(copied, scratch, true);
    }
    for (const { rows } of this.#small.values()) this.#guard.count(rows);
    // Keys that are in memory need not be waited for.
    const stageOf = (input: Input): number =>
      this.#small.has(input) || (input.batches && this.#rowsOf(input.batches.match)) ? 0 : input.stage;
    const lastStage = Math.max(...copied.map(stageOf));
    for (let stage = 0; stage <= lastStage; stage++) {
      const due = copied.filter((input) => stageOf(input) === stage);
      const large = due.filter((input) => !this.#small.has(input));
      const batched = new Map<Input, KeyBatches>();
      for (const input of large) {
        const batches = await this.#batchesFor(input, scratch);
        if (batches) batched.set(input, batches);
      }
      await this.#copy(
        large.filter((input) => !batched.has(input)),
        scratch,
      );
      for (const [input, batches] of batched) await this.#copyByBatches(input, batches, scratch);
      // These come last, since storing rows changes the mode and time zone of a connection that may have had to read.
      for (const input of due) {
        const batch = this.#small.get(input);
        this.#finalCounts.set(input, batch?.rows.length ?? this.countOf(input));
        if (batch) await this.#store(input, batch, 1, scratch);
      }
      if (stage < lastStage) await scratch.pauseAll();
      this.#literals.check();
    }
  }

  /** How many rows of an input have been copied. */
  countOf(input: Input | undefined): number {
    return (input && this.#counts.get(input)) ?? 0;
  }

  /** Infinity while more of its rows may come. */
  maxRowsOf(input: Input): number {
    return this.#finalCounts.get(input) ?? Infinity;
  }

  /** Whether its copy is read as a derived table. Known after `readSmall`. */
  isDerived(input: Input): boolean {
    return input.form === 'derived' && !this.#small.has(input);
  }

  /** Fills a slot by what has been gathered so far. */
  textOf(slot: Slot, maxRows = Infinity): string {
    if (slot.slot === 'limit') return limitSql(slot, maxRows);
    if (slot.slot === 'sent') {
      const input = this.#plan.inputs.find(({ sent }) => sent?.table === slot.table);
      invariant(input?.sent, 'a step names only tables that are sent');
      const { flavor } = this.#execution.shards.sources.get(this.#plan.last.source);
      if (input.form === 'literals') return this.#literals.tableOf(input, slot.shard, flavor);
      return this.isDerived(input) ? sentTo(input.sent, slot.shard) : slot.table;
    }
    const input = this.#input(slot.input);
    if (slot.slot === 'keys') {
      const lists = this.#smallLists.get(input) ?? this.#keyLists(input);
      return listsSql(lists, slot.shard);
    }
    const inPlace = (): string => filled(input.inPlace, (inner) => this.textOf(inner));
    if (!this.#isCopied(input)) return this.#sums ?? inPlace();
    const table = scratchName(slot.input, slot.copy);
    return this.isDerived(input) ? derivedCopy(table, inPlace()) : table;
  }

  async #copy(inputs: readonly Input[], scratch: Scratch, isTogether = false): Promise<void> {
    const { locks, last } = this.#plan;
    const { shards, limits } = this.#execution;
    let failure: Error | undefined;
    const partOf = (input: Input, step: Step, place: number): Part => {
      let number = place * numbersInRange + this.countOf(input) + 1;
      const checkKeys = this.#keysCheck(input);
      const take: Overflow = (given, fields) => {
        if (failure) throw failure;
        const rows = given as Buffer[];
        this.#guard.count(rows);
        checkKeys?.(rows);
        const waiting = this.#store(input, { rows, fields }, number, scratch);
        number += rows.length;
        return waiting?.then(() => true);
      };
      return { step, width: input.columns.length, take };
    };
    const parts = inputs.flatMap((input) => stepsToCopy(input, last).map((step, place) => partOf(input, step, place)));
    const groups = groupBy(parts, (part) => (isTogether ? part.step.source : part));
    const copies = Array.from(groups.values(), (group) => ({ step: group[0].step, group }));
    const copy = ({ group }: { group: Part[] }): Promise<void> =>
      readTogether(shards, group, (slot) => this.textOf(slot, limits.maxGatheredRows + 1)).catch((error) => {
        throw (failure ??= error as Error);
      });
    // A source's SELECTs that hold tables are written one at a time, to spare memory. And each query wipes the warnings
    // of the one before it.
    const isInTurn = locks || this.#plan.unsent !== undefined || shards.sources.borrower.listsWarnings;
    const filling = inputs.flatMap((input) => this.#destinationsOf(input));
    const bySource = groupBy(copies, ({ step }) => (locks ? last.source : step.source));
    await settle(
      Array.from(bySource, ([source, some]) => {
        const copyAll = (): Promise<unknown> => inLockOrder(some, isInTurn, copy);
        return filling.includes(source) ? scratch.on(source).whileReadingOwn(copyAll) : copyAll();
      }),
    );
  }

  /** Undefined if it is less work to fetch all of the input. */
  async #batchesFor({ batches }: Input, scratch: Scratch): Promise<KeyBatches | undefined> {
    if (!batches || this.#rowsOf(batches.match)) return undefined;
    const { match, maxKeys } = batches;
    const passing = await passingBatches(this.#execution.shards, scratch, this.#plan.last, batches);
    if (passing) return { match, all: passing };
    const supplier = this.#input(match.input);
    const [source = ''] = this.#destinationsOf(supplier);
    return this.countOf(supplier) <= maxKeys
      ? { match, all: keyBatches(scratch.on(source), supplier, match) }
      : undefined;
  }

  async #copyByBatches(input: Input, { match, all }: KeyBatches, scratch: Scratch): Promise<void> {
    for await (const keys of all) {
      await scratch.pauseAll();
      this.#batches.set(input, { match, keys });
      await this.#copy([input], scratch);
    }
  }

  #store(input: Input, batch: Batch<Buffer>, firstNumber: number, scratch: Scratch): Promise<unknown> | undefined {
    const before = this.countOf(input);
    this.#counts.set(input, before + batch.rows.length);
    const by = input.sent?.by;
    const byShard = by && groupBy(batch.rows, (row) => shardOfKey(by.key, cellsOf(row)[by.column]) ?? -1);
    if (input.form === 'literals') {
      if (!byShard?.size) this.#literals.add(input, batch, firstNumber);
      for (const [shard, rows] of byShard ?? [])
        this.#literals.add(input, { ...batch, rows }, firstNumber, shard < 0 ? undefined : shard);
    }
    const waits = this.#destinationsOf(input).flatMap((source) => {
      const add = (rows: Buffer[], first: number): Promise<unknown> | [] =>
        scratch.on(source).add(input, { ...batch, rows }, first) ?? [];
      if (!byShard) return add(batch.rows, firstNumber);
      const own = [...byShard].filter(([shard]) => (by.nodes[shard]?.source ?? source) === source);
      // The table must be made even if it gets no rows.
      if (own.length === 0) return add([], firstNumber);
      return own.flatMap(([shard, rows]) => add(rows, (shard + 1) * numbersInRange + before + 1));
    });
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** The sources that hold it in a temporary table. */
  #destinationsOf({ sent, form }: Input): readonly string[] {
    return form === 'literals' ? [] : (sent?.sources ?? [this.#plan.last.source]);
  }

  #input(number: number): Input {
    const input = this.#plan.inputs[number];
    invariant(input, 'a plan names only its own inputs');
    return input;
  }

  #isCopied(input: Input): boolean {
    if (this.#sums) return false;
    return input.copied === 'always' || (input.copied === 'if small' && this.#small.has(input));
  }

  #rowsOf({ input }: KeyMatch): Buffer[] | undefined {
    return this.#small.get(this.#input(input))?.rows;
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

  /** The keys that are known so far, of which an input's rows must have one from each list. */
  #keyLists(input: Input): KeyList[] {
    const few = input.matches.flatMap((match) => {
      const rows = this.#rowsOf(match);
      if (rows && !this.#keys.has(match)) {
        const values = rows.flatMap((row) => cellsOf(row)[match.column] ?? []);
        this.#keys.set(match, [...new Map(values.map((bytes) => [bytes.toString('latin1'), bytes])).values()]);
      }
      const keys = this.#keys.get(match);
      return keys ? { match, keys } : [];
    });
    const batch = this.#batches.get(input);
    return batch ? [batch, ...few] : few;
  }
}
