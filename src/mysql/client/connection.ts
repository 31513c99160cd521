import type { Socket } from 'node:net';
import { LRUCache } from 'lru-cache';
import { afterReads, atEndOfTurn } from '../../stages.js';
import { commands, markers } from '../protocol/constants.js';
import { PacketReader } from '../protocol/packet-reader.js';
import { PacketWriter } from '../protocol/packet-writer.js';
import { writeParameters } from '../protocol/parameters.js';
import { PayloadWriter } from '../protocol/payload-writer.js';
import { readError } from '../protocol/replies.js';
import type { Value } from '../quote.js';
import {
  type Exchange,
  PrepareExchange,
  type PreparedStatement,
  type Result,
  ResultsExchange,
  type RowTaker,
} from './exchanges.js';
import type { LoggedIn } from './log-in.js';
import { longRows, type Turn } from './long-rows.js';
import { Outbox, type SqlText } from './outbox.js';

const maxPayloadBytes = 2 ** 30;
/** Less than this waits for its stage of the event loop's turn. More is worth starting on at once. */
const shortBytes = 2 ** 12;
const shortAnswerBytes = 2 ** 14;
/** SQL of so many characters is encoded bit by bit, as the socket takes it. */
const longSql = 2 ** 22;

/**
 * A connection that gives rows as the server's own bytes, and sends a command without waiting for the answers to earlier
 * ones. mysql2 does neither, and the MySQL port needs both.
 */
export class Connection {
  /** As KILL takes it. */
  readonly id: number;
  /** Why it can't be used any more. Commands under way fail with the same error. */
  lost: Error | undefined;
  onLost: (() => void) | undefined;
  readonly #socket: Socket;
  readonly #extended: boolean;
  readonly #reader = new PacketReader(Math.min(maxPayloadBytes, longRows.maxBytes));
  readonly #writer = new PacketWriter();
  readonly #outbox: Outbox;
  readonly #exchanges: Exchange[] = [];
  readonly #statements: LRUCache<string, PreparedStatement>;
  /** Later commands wait for a statement that is being prepared, so that they don't overtake its run. */
  #preparing: Promise<unknown> | undefined;
  #isWriteDue = false;
  #isPaused = false;
  /** That of the long row which is arriving. */
  #turn: Turn | undefined;

  constructor({ socket, intake, greeting, extended }: LoggedIn, maxPreparedStatements: number) {
    this.id = greeting.connectionId;
    this.#socket = socket;
    this.#outbox = new Outbox(socket);
    this.#extended = extended;
    this.#statements = new LRUCache({ max: maxPreparedStatements, dispose: ({ id }) => this.#close(id) });
    intake.onChunk = (chunk) => {
      this.#reader.push(chunk);
      if (chunk.length < shortAnswerBytes) afterReads(this.#read);
      else this.#read();
    };
    // The server's last words may still be waiting for their stage.
    const close = (cause: Error): void => (this.#readPackets(true), this.destroy(cause));
    socket.on('error', close);
    socket.on('close', () => close(new Error('Connection lost: The server closed the connection.')));
  }

  query(sql: SqlText, taker?: RowTaker): Promise<Result[]> {
    if (this.#preparing) return this.#preparing.then(() => this.query(sql, taker));
    return new Promise((resolve, reject) => {
      this.#writeSql(commands.query, sql);
      this.#send(new ResultsExchange(resolve, reject, taker));
    });
  }

  /** Runs a prepared statement, which is kept for the next time unless it is needed only `once`. */
  execute(sql: SqlText, values: readonly Value[], taker?: RowTaker, once = false): Promise<Result[]> {
    if (this.#preparing) return this.#preparing.then(() => this.execute(sql, values, taker, once));
    const known = typeof sql === 'string' && this.#statements.get(sql);
    if (known) return this.#run(known, values, taker);
    const preparing = this.#prepare(sql).finally(() => (this.#preparing = undefined));
    const running = preparing.then((statement) => {
      const results = this.#run(statement, values, taker);
      if (once || typeof sql !== 'string') this.#close(statement.id);
      else this.#statements.set(sql, statement);
      this.#flush();
      return results;
    });
    this.#preparing = preparing.catch(() => {});
    return running;
  }

  /** Prepares a statement, and runs nothing. */
  async describe(sql: SqlText): Promise<PreparedStatement> {
    const statement = await this.#prepare(sql);
    this.#close(statement.id);
    this.#flush();
    return statement;
  }

  pingIfIdle(): void {
    if (this.#exchanges.length > 0) return;
    this.#writer.beginCommand(commands.ping).end();
    this.#send(
      new ResultsExchange(
        () => {},
        () => {},
      ),
    );
  }

  /** Closes the kept statements, for when a setting has changed what their text means. */
  forgetStatements(): void {
    this.#statements.clear();
  }

  /** Gives no more packets until `resume`. */
  pause(): void {
    this.#isPaused = true;
    this.#socket.pause();
  }

  resume(): void {
    if (!this.#isPaused) return;
    this.#isPaused = false;
    // What has come already goes first, and may pause it again.
    this.#read();
    if (!this.#isPaused) this.#socket.resume();
  }

  /** Says goodbye, so that the server logs no aborted connection. Resolves when the socket has closed. */
  end(): Promise<void> {
    if (this.lost) return Promise.resolve();
    // In the middle of a command, the server would take the goodbye for a part of that.
    if (this.#outbox.isEmpty) this.#socket.end(this.#writer.beginCommand(commands.quit).end().take());
    else this.#socket.destroy();
    this.#lose(new Error('the connection was closed'));
    return new Promise((resolve) => this.#socket.once('close', () => resolve()));
  }

  /** Closes the socket, so that the server undoes whatever is open on it. */
  destroy(cause: Error): void {
    this.#socket.destroy();
    this.#lose(cause);
  }

  #prepare(sql: SqlText): Promise<PreparedStatement> {
    return new Promise((resolve, reject) => {
      this.#writeSql(commands.prepare, sql);
      this.#send(new PrepareExchange(resolve, reject));
    });
  }

  #writeSql(command: number, sql: SqlText): void {
    if (typeof sql === 'string' && sql.length < longSql)
      return void this.#writer.beginCommand(command).bytes(sql).end();
    this.#write();
    if (!this.lost) this.#outbox.writeCommand(command, typeof sql === 'string' ? [sql] : sql);
  }

  #run({ id }: PreparedStatement, values: readonly Value[], taker: RowTaker | undefined): Promise<Result[]> {
    return new Promise((resolve, reject) => {
      // Apart, so that a value that can't be written leaves no half of a command behind.
      const parameters = new PayloadWriter();
      writeParameters(parameters, values);
      // No cursor, and one run.
      this.#writer.beginCommand(commands.execute).integer(id, 4).integer(0, 1).integer(1, 4);
      this.#writer.bytes(parameters.take()).end();
      this.#send(new ResultsExchange(resolve, reject, taker));
    });
  }

  /** It has no answer, and goes out with the next write. */
  #close(id: number): void {
    this.#writer.beginCommand(commands.closeStatement).integer(id, 4).end();
  }

  #send(exchange: Exchange): void {
    if (this.lost) return exchange.fail(this.lost);
    this.#exchanges.push(exchange);
    this.#flush();
  }

  /** The short commands of one turn go out in one write. */
  #flush(): void {
    if (this.#writer.length >= shortBytes) return this.#write();
    if (!this.#isWriteDue) atEndOfTurn(this.#write);
    this.#isWriteDue = true;
  }

  readonly #write = (): void => {
    this.#isWriteDue = false;
    if (this.#writer.length > 0 && !this.lost) this.#outbox.write(this.#writer.take());
  };

  readonly #read = (): void => this.#readPackets(false);

  #readPackets(isLast: boolean): void {
    try {
      for (let payload; !this.lost && (isLast || !this.#isPaused) && (payload = this.#reader.next());) {
        if (this.#turn) this.#endTurn();
        const exchange = this.#exchanges[0];
        // A server that drops an idle connection says why.
        if (!exchange)
          throw payload[0] === markers.error ? readError(payload) : new Error('the server spoke out of turn');
        if (exchange.read(payload, this.#extended)) this.#exchanges.shift();
        else exchange.readRun?.(this.#reader);
      }
      if (this.#reader.heldBytes > 0 && !this.lost && !this.#isPaused) this.#awaitTurn();
    } catch (error) {
      this.destroy(error as Error);
    }
  }

  #awaitTurn(): void {
    this.#turn ??= longRows.queue(this.#reader.promisedBytes, () => this.resume());
    if (this.#turn?.hasBegun === false) this.pause();
  }

  #endTurn(): void {
    if (this.#turn) longRows.end(this.#turn);
    this.#turn = undefined;
  }

  #lose(cause: Error): void {
    if (this.lost) return;
    this.#endTurn();
    this.#outbox.clear();
    this.lost = cause;
    for (const exchange of this.#exchanges.splice(0)) exchange.fail(cause);
    this.onLost?.();
  }
}
