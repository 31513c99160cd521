import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { SegmintError } from '../../errors.js';
import { TooMuchToHold } from '../../router/execute/read/byte-budget.js';
import { BUFFER_BYTES, shardSqlBytes, TOKEN_BYTES } from '../data/statement-memory.js';
import type { Budget, Claim } from '../memory/budget.js';
import { countTokens } from './count-tokens.js';

/** What a connection may hold of each kind without a claim. It is counted as that much more anyway. */
const FREE_BYTES = 2 ** 11;
/** A packet, its text, and that on its way to a source. */
const PACKET_COPIES = 3;
/** Statements shorter than this are not worth measuring. */
const SHORT_SQL = 2 ** 9;
/** Receiving and decoding one this long has left garbage of several times its length. */
const LONG_SQL = 2 ** 22;
/** A dump's statements are of up to a mebibyte, and each byte can be a token. */
const MAX_TOKENS = 1_100_000;
/** There is room for so much text beside those tokens. More, with its copy for a source, takes the place of some. */
const FREE_TEXT_BYTES = 2 ** 25;
const TEXT_BYTES_PER_TOKEN = 64;
/**
 * The most that a statement is counted as, beside its packet. That lets only one such run at a time, and always leaves it
 * room among the packets of those that wait.
 */
const LARGEST_WORK_SHARE = 1 / 2;
/** Gathered rows are counted in steps of this. */
const STEP_BYTES = 2 ** 14;

/** A read can then go on as a stream. Any other statement has changed nothing. */
export class NoRoomToGather extends TooMuchToHold {
  constructor() {
    super("what fits in the node's memory", 'maxGatheredBytes');
    this.message = "Not supported: gathering more from the shards than fits in the node's memory; narrow the statement";
  }
}

/** One character outside Latin-1 makes V8 keep all of a text at two bytes a character. */
function mostTokensIn(sql: string): number {
  const bytes = sql.length * (2 * sql.length > FREE_TEXT_BYTES && /[^\0-\xff]/.test(sql) ? 2 : 1);
  return Math.max(0, MAX_TOKENS - Math.ceil(Math.max(0, bytes - FREE_TEXT_BYTES) / TEXT_BYTES_PER_TOKEN));
}

/** What one client of the MySQL port holds of the node's budget. Most commands are too small to need any. */
export class ClientMemory {
  readonly #budget: Budget;
  readonly #socket: Socket;
  readonly #drop: () => void;
  #claim: Claim | undefined;
  #isExpecting = false;
  #incoming = 0;
  #outgoing = 0;
  /** For the statement under way. */
  #work = 0;
  #uncounted = 0;
  #hasGivenUp = false;
  /** Between commands. */
  #kept = 0;

  /** `drop` is called when the client holds what others need, and has moved nothing for a while. */
  constructor(budget: Budget, socket: Socket, drop: () => void) {
    this.#drop = drop;
    this.#budget = budget;
    this.#socket = socket;
  }

  /** For packets that have come or begun to. Gives what to await before reading on. */
  expect(packetBytes: number, isAtWork: boolean): Promise<void> | undefined {
    if (packetBytes <= FREE_BYTES || this.#isExpecting) return undefined;
    const claim = this.#open();
    const more = Math.min(PACKET_COPIES * packetBytes - this.#incoming, this.#budget.largestBytes - claim.bytes);
    // A long payload's first packet does not say how long it is.
    if (more < 0 && !isAtWork) {
      claim.giveBack(-more);
      this.#incoming += more;
    }
    if (more <= 0) return undefined;
    const waiting = claim.reserve(more);
    if (!waiting) return void (this.#incoming += more);
    this.#isExpecting = true;
    return waiting.then(() => void (this.#incoming += more)).finally(() => (this.#isExpecting = false));
  }

  onDecoded(bytes: number): void {
    if (bytes > LONG_SQL) this.#budget.collectGarbage?.();
  }

  /** For parsing and planning a statement, in place of the one before it. Gives what to await first. */
  admit(sql: string, isUsualDialect: boolean): Promise<void> | undefined {
    if (this.#work > 0) this.#endWork();
    if (sql.length < SHORT_SQL) return undefined;
    const tokens = countTokens(sql, isUsualDialect);
    const mostTokens = mostTokensIn(sql);
    if (tokens > mostTokens) {
      const message = `A statement of this length may have ${mostTokens} words, values and signs. Send less at a time`;
      throw new SegmintError('SEGMINT_TOO_LARGE', message);
    }
    const bytes = tokens * TOKEN_BYTES;
    const mostBytes = this.#budget.limitBytes * LARGEST_WORK_SHARE - this.#copyBytes;
    const isLargest = bytes > mostBytes || sql.length > LONG_SQL;
    return isLargest ? this.#admitLargest(Math.min(bytes, mostBytes)) : this.#reserveWork(bytes);
  }

  /** Waits for the most that a statement could need, after it has found no room for its rows. */
  async admitAlone(): Promise<void> {
    this.#endWork();
    await this.#admitLargest(Infinity);
    this.#uncounted = -this.#work;
  }

  /** Throws if there is no room. */
  readonly onGathered = (bytes: number, values: number): void => {
    const more = values === 0 ? shardSqlBytes(bytes, this.#open()) : values * BUFFER_BYTES + bytes;
    if ((this.#uncounted += more) < STEP_BYTES) return;
    const claim = this.#open();
    if (claim.bytes + this.#uncounted > this.#budget.largestBytes || !claim.tryTake(this.#uncounted)) {
      this.#hasGivenUp = true;
      throw new NoRoomToGather();
    }
    this.#work += this.#uncounted;
    this.#uncounted = 0;
  };

  /** If a read has become a stream, the rows of its first try are gone by now. */
  onAnswering(): void {
    if (this.#hasGivenUp) this.#endWork();
  }

  /** For what the client has yet to read. False if there is no room for it. */
  holdUnread(bytes: number): boolean {
    const more = (bytes > FREE_BYTES ? bytes : 0) - this.#outgoing;
    if (more === 0) return true;
    // What was counted for the statement and its rows serves for its answer on the way out.
    const fromWork = Math.max(0, Math.min(more, this.#work));
    const fromIncoming = Math.max(0, Math.min(more - fromWork, Math.floor(this.#incoming / PACKET_COPIES)));
    const lacking = more - fromWork - fromIncoming;
    if (lacking > 0 && !this.#open().tryTake(lacking, true)) return false;
    this.#work -= fromWork;
    this.#incoming -= fromIncoming;
    this.#outgoing += more;
    if (more < 0) this.#claim?.giveBack(-more);
    return true;
  }

  /** After a command. False if there is no room for what is to be kept. */
  settle(keptBytes: number, packetBytes: number): boolean {
    this.#kept = keptBytes > FREE_BYTES ? keptBytes : 0;
    this.#incoming = Math.min(this.#incoming, packetBytes > FREE_BYTES ? PACKET_COPIES * packetBytes : 0);
    this.#work = this.#uncounted = 0;
    this.#hasGivenUp = false;
    const bytes = this.#kept + this.#incoming + this.#outgoing;
    if (bytes === 0 && !this.#isExpecting) return (this.close(), true);
    const claim = this.#open();
    if (bytes > claim.bytes) return claim.tryTake(bytes - claim.bytes);
    claim.settleAt(bytes);
    claim.noteProgress();
    return true;
  }

  close(): void {
    this.#claim?.close();
    this.#claim = undefined;
  }

  /** What is counted for the copies of a packet that only running its statement makes. */
  get #copyBytes(): number {
    return this.#incoming - Math.ceil(this.#incoming / PACKET_COPIES);
  }

  /** Parsing gives no turn to collect garbage, and what the last such statement left is let go only after its claim is. */
  async #admitLargest(bytes: number): Promise<void> {
    await this.#reserveWork(bytes);
    await nextTurn();
    this.#budget.collectGarbage?.();
  }

  #reserveWork(wantedBytes: number): Promise<void> | undefined {
    const claim = this.#open();
    const bytes = Math.min(wantedBytes, this.#budget.largestBytes - claim.bytes);
    if (bytes <= 0) return undefined;
    const waiting = claim.reserve(bytes, this.#copyBytes);
    return waiting ? waiting.then(() => void (this.#work = bytes)) : void (this.#work = bytes);
  }

  #endWork(): void {
    this.#claim?.giveBack(this.#work);
    this.#hasGivenUp = false;
    this.#work = this.#uncounted = 0;
  }

  #open(): Claim {
    return (this.#claim ??= this.#budget.claim(this.#socket, this.#drop));
  }
}
