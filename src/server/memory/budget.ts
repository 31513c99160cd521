import type { Socket } from 'node:net';
import { Chain, type Link } from '../../chain.js';
import { SegmintError } from '../../errors.js';
import { movedBytes } from './moved-bytes.js';

export interface BudgetOptions {
  bytes?: number;
  /** How long a caller may move nothing while it holds what others need. */
  stallMs?: number;
  waitMs?: number;
  /** Called each time that a few more megabytes have been granted. */
  onTurnover?: () => void;
  /** Called when one piece of work gives back tens of megabytes. */
  onLargeReturn?: () => void;
  collectGarbage?: () => void;
}

const DEFAULT_BYTES = 128 * 2 ** 20;
/** Claims up to this size never queue, and may fill more of the budget than large ones. */
const SMALL_BYTES = 2 ** 19;
const SMALL_SHARE = 31 / 32;
const LARGE_SHARE = 7 / 8;
const LARGEST_SHARE = 3 / 4;
const TURNOVER_BYTES = 8 * 2 ** 20;
const LARGE_RETURN_BYTES = 32 * 2 ** 20;
/** Each may hold one read of its socket, which is not counted. */
const MAX_WAITERS = 512;
const SWEEPS_PER_STALL = 12;
/** Less than this in a stall's time is no progress. A caller that trickles more gets ten times as long. */
const LEAST_PROGRESS_BYTES = 2 ** 16;
const MAX_SLOW_SWEEPS = 10 * SWEEPS_PER_STALL;

/** The node has no room for the work now. */
export class OverBudget extends SegmintError {
  constructor() {
    super('SEGMINT_OVERLOADED', 'The node has too much work in flight. Try again, or try another node');
  }
}

/** The node would never have room for it. */
export class TooLargeForBudget extends SegmintError {
  constructor(largestBytes: number) {
    const mebibytes = Math.floor(largestBytes / 2 ** 20);
    super(
      'SEGMINT_TOO_LARGE',
      `The request and its answer would take over ${mebibytes} MiB of the node's memory. Send or ask for less at a time`,
    );
  }
}

interface Waiter {
  readonly claim: Claim;
  readonly bytes: number;
  readonly dueMs: number;
  settle(failure?: SegmintError): void;
}

/** The memory for work in flight, which every port shares. Amounts are estimates of what the work holds. */
export class Budget {
  readonly limitBytes: number;
  /** The most that one piece of work can have. */
  readonly largestBytes: number;
  /** For before work that takes more than it can be counted as. */
  readonly collectGarbage: (() => void) | undefined;
  /** @internal For `Claim`. */
  readonly claims = new Chain<Claim>();
  readonly #waiters = new Set<Waiter>();
  /** What large claims can have between them. */
  readonly #largeBytes: number;
  readonly #onTurnover: (() => void) | undefined;
  readonly #onLargeReturn: (() => void) | undefined;
  readonly #waitMs: number;
  readonly #timer: NodeJS.Timeout;
  #usedBytes = 0;
  #turnoverBytes = 0;
  #refusedLately = false;

  constructor({
    bytes = DEFAULT_BYTES,
    stallMs = 3000,
    waitMs = 10_000,
    onTurnover,
    onLargeReturn,
    collectGarbage,
  }: BudgetOptions = {}) {
    this.limitBytes = bytes;
    this.largestBytes = Math.floor(bytes * LARGEST_SHARE);
    this.#largeBytes = bytes * LARGE_SHARE;
    this.#onTurnover = onTurnover;
    this.#onLargeReturn = onLargeReturn;
    this.collectGarbage = collectGarbage;
    this.#waitMs = waitMs;
    this.#timer = setInterval(() => this.#sweep(), stallMs / SWEEPS_PER_STALL).unref();
  }

  get usedBytes(): number {
    return this.#usedBytes;
  }

  get waiting(): number {
    return this.#waiters.size;
  }

  /** Opens an empty claim for a caller on `socket`. `drop` cuts that caller off, which must lead to `close()`. */
  claim(socket: Socket, drop: () => void = () => socket.destroy()): Claim {
    return new Claim(this, socket, drop);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  /** @internal Whether the claim can grow by `bytes` now. */
  hasRoom(claim: Claim, bytes: number, isLastStep = false): boolean {
    if (this.#usedBytes + bytes <= this.#limitFor(claim, bytes, isLastStep)) return true;
    this.#refusedLately = true;
    return false;
  }

  /** @internal */
  count(claim: Claim, bytes: number): void {
    claim.bytes += bytes;
    this.#usedBytes += bytes;
    if (bytes <= -LARGE_RETURN_BYTES) this.#onLargeReturn?.();
    if (bytes < 0 && this.#waiters.size > 0) this.#admitWaiters();
    if (bytes <= 0 || (this.#turnoverBytes += bytes) < TURNOVER_BYTES) return;
    this.#turnoverBytes = 0;
    this.#onTurnover?.();
  }

  /** @internal Large claims are served in turn, so that the largest is not passed over for ever. */
  grant(claim: Claim, bytes: number, unusedBytes: number): Promise<void> | undefined {
    // Those who wait may be waiting for one that already holds most of what it needs.
    const mayPass = claim.bytes + bytes <= SMALL_BYTES || claim.bytes >= bytes || this.#waiters.size === 0;
    if (mayPass && this.hasRoom(claim, bytes)) return void this.count(claim, bytes);
    if (this.#waiters.size >= MAX_WAITERS) throw new OverBudget();
    return new Promise((resolve, reject) => {
      const settle = (failure?: SegmintError): void => {
        this.#waiters.delete(waiter);
        if (failure) reject(failure);
        else resolve();
      };
      const waiter = { claim, bytes: bytes + unusedBytes, dueMs: performance.now() + this.#waitMs, settle };
      this.#waiters.add(waiter);
      this.count(claim, -unusedBytes);
    });
  }

  /** @internal */
  dismiss(claim: Claim): void {
    for (const waiter of this.#waiters) if (waiter.claim === claim) waiter.settle(new OverBudget());
  }

  #limitFor(claim: Claim, bytes: number, isLastStep = false): number {
    if (claim.bytes + bytes > SMALL_BYTES) return this.#largeBytes;
    return this.limitBytes * (isLastStep ? 1 : SMALL_SHARE);
  }

  /** Those who wait with much in hand go first, since the rest may be waiting for what they hold. */
  #nextInTurn(): Waiter[] {
    const [first] = this.#waiters;
    const holders = [...this.#waiters].filter(({ claim }) => claim.bytes > SMALL_BYTES);
    return holders.length > 0 || !first ? holders : [first];
  }

  #admitWaiters(): void {
    for (let next; (next = this.#nextInTurn().find(({ claim, bytes }) => this.hasRoom(claim, bytes)));) {
      next.settle();
      this.count(next.claim, next.bytes);
    }
  }

  /** If only those who wait could make room for each other, the latest to hold any is refused now, and not all in the end. */
  #endDeadlock(): void {
    const holders = [...this.#waiters].filter(({ claim }) => claim.bytes > 0);
    let heldBytes = holders.reduce((sum, { claim }) => sum + claim.bytes, 0);
    const couldGo = ({ claim, bytes }: Waiter): boolean => heldBytes + bytes <= this.#limitFor(claim, bytes);
    for (let latest; !this.#nextInTurn().some(couldGo) && (latest = holders.pop());) {
      heldBytes -= latest.claim.bytes;
      latest.settle(new OverBudget());
    }
  }

  #sweep(): void {
    const nowMs = performance.now();
    for (const waiter of this.#waiters) if (waiter.dueMs <= nowMs) waiter.settle(new OverBudget());
    this.#endDeadlock();
    this.#admitWaiters();
    const stalled = this.claims.oldestFirst().filter((claim) => claim.checkStalled());
    if (!this.#refusedLately) return;
    this.#refusedLately = false;
    const [first] = this.#nextInTurn();
    let excess = this.#usedBytes - Math.min(this.limitBytes / 2, this.#largeBytes - (first?.bytes ?? 0));
    for (const claim of stalled.sort((a, b) => b.bytes - a.bytes)) {
      if (excess <= 0) break;
      excess -= claim.bytes;
      claim.drop();
    }
  }
}

/** What one request, call or connection holds of the budget. */
export class Claim {
  bytes = 0;
  readonly drop: () => void;
  /** Stops the work under way, if the caller leaves before it has ended. */
  onLeft: (() => void) | undefined;
  readonly #budget: Budget;
  readonly #socket: Socket;
  readonly #link: Link<Claim>;
  /** Tasks of the node's own. With none, the claim is waiting for its caller. */
  #tasks = 0;
  #spareBytes = 0;
  #closed = false;
  #slowSweeps = 0;
  #stillSweeps = 0;
  #movedBytes = 0;

  constructor(budget: Budget, socket: Socket, drop: () => void) {
    this.#budget = budget;
    this.#socket = socket;
    this.drop = drop;
    this.#link = budget.claims.add(this);
  }

  /**
   * For work that can wait. Returns what to await if there is no room yet. Meanwhile it does without `unusedBytes` of
   * what it has, and gets them back only if the wait ends well.
   */
  reserve(bytes: number, unusedBytes = 0): Promise<void> | undefined {
    this.#checkPossible(bytes);
    const waiting = this.#budget.grant(this, bytes, unusedBytes);
    return waiting && this.during(waiting);
  }

  /** For work that is under way. It can't wait, since those it would wait for may be waiting for it. */
  take(bytes: number): void {
    const more = Math.max(0, bytes - this.#spareBytes);
    this.#checkPossible(more);
    if (more > 0 && !this.tryTake(more)) throw new OverBudget();
    this.#spareBytes -= bytes - more;
  }

  /** With `isLastStep`, it may use room that is kept for finishing what has begun. */
  tryTake(bytes: number, isLastStep = false): boolean {
    if (this.#closed || !this.#budget.hasRoom(this, bytes, isLastStep)) return false;
    this.#budget.count(this, bytes);
    return true;
  }

  /** Replaces an estimate by the true figure. What was reserved beyond it is kept for `take`. */
  recount(bytes: number): void {
    this.#spareBytes = this.bytes;
    this.take(bytes);
  }

  /** Runs `work`, which must be safe to repeat after `take` fails. If that happens, it waits for the most that it could need. */
  async runInTurn<T>(work: () => Promise<T>): Promise<T> {
    const inUse = this.bytes - this.#spareBytes;
    try {
      return await this.during(work());
    } catch (error) {
      if (!(error instanceof OverBudget)) throw error;
      this.settleAt(inUse);
      await this.reserve(this.#budget.largestBytes - inUse);
      this.recount(inUse);
      return this.during(work());
    }
  }

  /** Sets what it holds, room or no room: for memory that is already in use, or no longer. */
  settleAt(bytes: number): void {
    if (!this.#closed) this.#budget.count(this, bytes - this.bytes);
  }

  giveBack(bytes: number): void {
    this.settleAt(this.bytes - bytes);
  }

  /** Until `task` ends the caller is not stalling, and the bytes stay counted even if it has hung up. */
  async during<T>(task: Promise<T>): Promise<T> {
    this.#tasks++;
    try {
      return await task;
    } finally {
      this.#tasks--;
      this.noteProgress();
      if (this.#closed) this.close();
    }
  }

  /** The caller has finished a step, so its time starts again. */
  noteProgress(): void {
    this.#slowSweeps = this.#stillSweeps = 0;
  }

  close(): void {
    this.#closed = true;
    this.onLeft?.();
    if (this.#tasks > 0) return this.#budget.dismiss(this);
    this.#budget.claims.remove(this.#link);
    this.#budget.count(this, -this.bytes);
  }

  /** @internal Called once in each sweep. */
  checkStalled(): boolean {
    if (this.#tasks > 0 || this.bytes === 0) return false;
    const moved = movedBytes(this.#socket);
    if (this.#slowSweeps++ === 0 || moved - this.#movedBytes >= LEAST_PROGRESS_BYTES) {
      this.#movedBytes = moved;
      this.#stillSweeps = 0;
    }
    return this.#stillSweeps++ >= SWEEPS_PER_STALL || this.#slowSweeps > MAX_SLOW_SWEEPS;
  }

  #checkPossible(bytes: number): void {
    if (this.#closed) throw new OverBudget();
    if (this.bytes + bytes <= this.#budget.largestBytes) return;
    throw new TooLargeForBudget(this.#budget.largestBytes);
  }
}

/** Up to this many IDs need no claim: the answer is smaller than what a connection is counted as. */
const FEW_IDS = 64;
/** Nineteen digits with their quotes and comma, as text and again on the way to the socket. */
const BYTES_PER_ID = 2 * 22;

/** A range in an answer is as long as this many IDs. */
export const IDS_PER_RANGE = 3;

/** What to reserve for an answer of `count` IDs, or 0. */
export function bytesForIds(count: number): number {
  return count > FEW_IDS ? count * BYTES_PER_ID : 0;
}
