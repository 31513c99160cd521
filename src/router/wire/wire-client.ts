import { isAscii } from 'node:buffer';
import { mysqlError } from '../../mysql/errors.js';
import { capabilities, commands, markers } from '../../mysql/protocol/constants.js';
import type { Login } from '../../mysql/protocol/greeting.js';
import { PayloadReader } from '../../mysql/protocol/payload-reader.js';
import { writeEof } from '../../mysql/protocol/replies.js';
import { quoteName } from '../../mysql/quote.js';
import type { Session } from '../session/session.js';
import { HeldStrings } from '../../mysql/held-strings.js';
import type { Channel } from './channel.js';
import { decodeSql } from './decode-sql.js';
import { ResultEncoder } from './encode-results.js';
import { Peer } from './peer.js';
import { PreparedStatements, type Run } from './prepared-statements.js';
import { ResultWriter } from './result-writer.js';

/** The statements of a dump are just short of this. */
const longQueryBytes = 2 ** 20;

/** What a network port adds to the commands of its clients. */
export interface Host {
  /** Gives what to await if there is no room yet to work on `sql`. */
  admit(sql: string): Promise<void> | undefined;
  /** Told after each command of the memory that is kept for the next. False ends the connection. */
  goesOn(keptBytes: number): boolean;
  /** Decoding has left garbage of several times this size, and the next steps give no turn to collect it. */
  onDecoded(bytes: number): void;
  statistics(): string;
}

/** A client that has logged in: its commands, one after another, over its session. It knows no SQL. */
export class WireClient {
  /** Whether a command is under way. */
  isBusy = false;
  readonly #peer: Peer;
  readonly #run: Run;
  readonly #host: Host | undefined;
  #takesSeveral: boolean;
  #statements: PreparedStatements | undefined;

  constructor(channel: Channel, login: Login, session: Session, run: Run, host?: Host) {
    this.#peer = new Peer(channel, login, session);
    this.#takesSeveral = (login.capabilities & capabilities.multiStatements) !== 0;
    this.#run = run;
    this.#host = host;
  }

  /**
   * Accepts the login, and ends once the client has gone and its session is closed. Never fails. With a host, a change
   * of user ends it too, and is given back for the host to check.
   */
  async serve(): Promise<Buffer | undefined> {
    const peer = this.#peer;
    const { channel } = peer;
    let ending;
    try {
      peer.ok();
      void channel.flush();
      do ending = await this.#obeyUntilError();
      while (ending === 'failed');
    } catch (error) {
      peer.error(error);
      void channel.flush();
    }
    this.#statements?.closeAll();
    await peer.session.close();
    if (ending instanceof Buffer) return ending;
    channel.transport.end();
    return undefined;
  }

  /**
   * Gives a change of user, if that ends it. A function that waits keeps its last error, whose stack keeps the statement
   * and its parser. So it ends after one, or each idle client could hold tens of megabytes.
   */
  async #obeyUntilError(): Promise<Buffer | 'failed' | undefined> {
    const peer = this.#peer;
    const { channel } = peer;
    let changeOfUser: Buffer | undefined;
    let hasFailed = false;
    for (let payload; !changeOfUser && (payload = await channel.read()) && payload[0] !== commands.quit;) {
      this.isBusy = true;
      try {
        if (this.#host && payload[0] === commands.changeUser) changeOfUser = payload;
        const obeying = changeOfUser ? undefined : this.#obey(payload);
        // Or it would be held beside its text, and then for as long as the client is idle.
        payload = undefined;
        await obeying;
      } catch (error) {
        peer.error(error);
        hasFailed = true;
      }
      const behind = channel.flush();
      if (behind && !(await behind)) break;
      this.isBusy = false;
      if (this.#host && !this.#host.goesOn(this.#statements?.bytes ?? 0)) break;
      if (hasFailed) return 'failed';
    }
    return changeOfUser;
  }

  #obey(payload: Buffer): Promise<void> | void {
    if (payload[0] === commands.query) {
      return this.#host && payload.length >= longQueryBytes
        ? this.#answerLong(payload)
        : this.#answerCall(this.#sqlOf(payload));
    }
    try {
      return this.#obeyOther(new PayloadReader(payload));
    } catch (error) {
      throw error instanceof RangeError ? mysqlError('ER_MALFORMED_PACKET', 'Malformed communication packet.') : error;
    }
  }

  #obeyOther(reader: PayloadReader): Promise<void> | void {
    const peer = this.#peer;
    const { channel, session } = peer;
    const statements = (this.#statements ??= new PreparedStatements(peer, this.#run));
    switch (reader.integer(1)) {
      case commands.execute:
        return statements.execute(reader);
      case commands.prepare:
        return this.#prepare(statements, this.#sqlOf(reader.payload));
      case commands.fetch:
        return statements.fetch(reader);
      case commands.sendLongData:
        return statements.addLongData(reader);
      case commands.closeStatement:
        return statements.close(reader.integer(4));
      case commands.resetStatement:
        statements.reset(reader);
        return peer.ok();
      case commands.initDb:
        return this.#answer(`USE ${quoteName(peer.spelling.set.decode(reader.rest()))}`);
      case commands.processKill:
        return this.#answer(`KILL ${reader.integer(4)}`);
      case commands.fieldList:
        return this.#listFields(peer.spelling.set.decode(reader.rest()));
      case commands.ping:
        return peer.ok();
      case commands.statistics:
        return void channel.writer.packet(Buffer.from(this.#host?.statistics() ?? 'Uptime: 0'));
      case commands.setOption:
        this.#takesSeveral = reader.integer(2) === 0;
        return writeEof(channel.writer, 0, session.status);
      case commands.changeUser:
      case commands.resetConnection:
        statements.closeAll();
        return session.reset().then(() => peer.ok());
      default:
        throw mysqlError('ER_UNKNOWN_COM_ERROR', 'Unknown command');
    }
  }

  #sqlOf(payload: Buffer, held?: HeldStrings): string {
    if (!held && isAscii(payload)) return payload.toString('latin1', 1);
    const sql = decodeSql(payload.subarray(1), this.#peer.spelling, held);
    this.#host?.onDecoded(payload.length);
    return sql;
  }

  /** It is not async, or it would keep the payload even if no string is held in that. */
  #answerLong(payload: Buffer): Promise<void> {
    const held = new HeldStrings();
    try {
      return this.#answerCall(this.#sqlOf(payload, held)).finally(held.release);
    } catch (error) {
      held.release();
      throw error;
    }
  }

  #answerCall(sql: string): Promise<void> {
    return this.#takesSeveral && sql.includes(';') ? this.#answerEach(sql) : this.#answer(sql);
  }

  #answer(sql: string, isFollowed = false): Promise<void> {
    const sink = new ResultWriter(this.#peer, 'text packets');
    sink.isFollowed = isFollowed;
    return this.#run({ sql }, sink);
  }

  /** The first error ends the call. */
  async #answerEach(text: string): Promise<void> {
    const { channel, session } = this.#peer;
    await this.#host?.admit(text);
    for (const { sql, isLast } of session.statementsOf(text)) {
      // One may rely on what another leaves, so a pool clears the session after the call.
      if (!isLast) session.isOnPool = false;
      await this.#answer(sql, !isLast);
      if (channel.isClosed || (channel.isDue && (await channel.flush()) === false)) return;
    }
  }

  async #prepare(statements: PreparedStatements, sql: string): Promise<void> {
    await this.#host?.admit(sql);
    await statements.prepare(sql);
  }

  /** The command-line client asks for these, to complete names. Each ends with a default value, here NULL. */
  async #listFields(tableAndPattern: string): Promise<void> {
    const { channel, session, extended, resultsSet } = this.#peer;
    const [table = '', pattern = ''] = tableAndPattern.split('\0');
    if (!/^%*$/.test(pattern))
      throw mysqlError('ER_NOT_SUPPORTED_YET', 'Not supported: listing fields by a pattern; use SHOW COLUMNS');
    const { columns } = await session.describe(`SELECT * FROM ${quoteName(table)}`);
    for (const column of resultsSet ? new ResultEncoder(columns, resultsSet).columns : columns)
      channel.writer.begin().bytes(column.payload(extended)).integer(markers.null, 1).end();
    writeEof(channel.writer, 0, session.status);
  }
}
