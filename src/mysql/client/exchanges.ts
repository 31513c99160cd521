import { Column } from '../protocol/column.js';
import { markers, statuses } from '../protocol/constants.js';
import type { PacketReader } from '../protocol/packet-reader.js';
import type { RowPackets } from '../protocol/packet-run.js';
import { PayloadReader } from '../protocol/payload-reader.js';
import { isEof, type Ok, readEof, readError, readOk } from '../protocol/replies.js';

/** Reads the answer to one command. */
export interface Exchange {
  /** Says whether that was the answer's last packet. */
  read(payload: Buffer, extended: boolean): boolean;
  /** Takes as many packets at once as it can, if it has any use for them whole. */
  readRun?(reader: PacketReader): void;
  fail(error: Error): void;
}

/** What one statement gave. A write has no columns. */
export interface Result {
  readonly columns: Column[];
  rows: RowPackets[];
  end: Ok | undefined;
}

/** Sees each row as it comes, and keeps it in `result.rows` or not. If it throws, the statement fails with that once it has ended. */
export interface RowTaker {
  /** Whether it may be given several rows as one run. */
  readonly takesRuns: boolean;
  take(row: RowPackets, result: Result): void;
}

/** What a server says of a statement that it has prepared. */
export interface Description {
  readonly parameters: readonly Column[];
  readonly columns: readonly Column[];
}

export interface PreparedStatement extends Description {
  readonly id: number;
}

/** The answer to a query or an execute: one result for each statement. */
export class ResultsExchange implements Exchange {
  readonly fail: (error: Error) => void;
  readonly #done: (results: Result[]) => void;
  readonly #results: Result[] = [];
  readonly #taker: RowTaker | undefined;
  #refusal: Error | undefined;
  #result: Result | undefined;
  /** The packets to come before the first row: the columns, and their end. */
  #packetsBeforeRows = 0;

  constructor(done: (results: Result[]) => void, fail: (error: Error) => void, taker?: RowTaker) {
    this.#done = done;
    this.fail = fail;
    this.#taker = taker;
  }

  read(payload: Buffer, extended: boolean): boolean {
    const result = this.#result;
    if (payload[0] === markers.error) return (this.fail(this.#refusal ?? readError(payload)), true);
    if (!result) {
      const next: Result = { columns: [], rows: [], end: undefined };
      this.#results.push(next);
      if (payload[0] === markers.ok) return this.#end(next, readOk(payload));
      if (payload[0] === markers.null) throw new Error('the server asked for a local file');
      this.#packetsBeforeRows = new PayloadReader(payload).sizedInteger() + 1;
      this.#result = next;
    } else if (this.#packetsBeforeRows > 0) {
      if (--this.#packetsBeforeRows > 0) result.columns.push(new Column(payload, extended));
    } else if (isEof(payload)) return this.#end(result, readEof(payload));
    else this.#offer(payload, result);
    return false;
  }

  readRun(reader: PacketReader): void {
    if (!this.#result || this.#packetsBeforeRows > 0 || !this.#taker?.takesRuns) return;
    const run = reader.nextRun();
    if (run) this.#offer(run, this.#result);
  }

  #offer(row: RowPackets, result: Result): void {
    if (!this.#taker) return void result.rows.push(row);
    try {
      if (!this.#refusal) this.#taker.take(row, result);
    } catch (error) {
      this.#refusal = error as Error;
      result.rows = [];
    }
  }

  #end(result: Result, end: Ok): boolean {
    result.end = end;
    this.#result = undefined;
    if (end.serverStatus & statuses.moreResults) return false;
    if (this.#refusal) this.fail(this.#refusal);
    else this.#done(this.#results);
    return true;
  }
}

export class PrepareExchange implements Exchange {
  readonly fail: (error: Error) => void;
  readonly #done: (statement: PreparedStatement) => void;
  readonly #definitions: Column[] = [];
  #head: Buffer | undefined;
  #listsLeft = 0;

  constructor(done: (statement: PreparedStatement) => void, fail: (error: Error) => void) {
    this.#done = done;
    this.fail = fail;
  }

  read(payload: Buffer, extended: boolean): boolean {
    if (payload[0] === markers.error) return (this.fail(readError(payload)), true);
    const head = this.#head ?? payload;
    const [columns, parameters] = [head.readUInt16LE(5), head.readUInt16LE(7)];
    if (!this.#head) this.#listsLeft = Number(columns > 0) + Number(parameters > 0);
    else if (isEof(payload)) this.#listsLeft--;
    // A copy, since a statement is kept for long and should not keep the whole chunk alive.
    else this.#definitions.push(new Column(Buffer.from(payload), extended));
    this.#head = head;
    if (this.#listsLeft > 0) return false;
    this.#done({
      id: head.readUInt32LE(1),
      parameters: this.#definitions.splice(0, parameters),
      columns: this.#definitions,
    });
    return true;
  }
}
