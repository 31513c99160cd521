import { mysqlError } from '../../mysql/errors.js';
import { commands, extendedMetadata } from '../../mysql/protocol/constants.js';
import type { Login } from '../../mysql/protocol/greeting.js';
import { PayloadReader } from '../../mysql/protocol/payload-reader.js';
import { writeOk } from '../../mysql/protocol/replies.js';
import { quoteName } from '../../mysql/quote.js';
import type { Request, Session } from '../session/session.js';
import type { Channel } from './channel.js';
import { writeErrorOf } from './error-packet.js';
import { PreparedStatements } from './prepared-statements.js';
import { ResultWriter } from './result-writer.js';

/** Runs a request in the session. The library has its own, to add what the protocol can't carry. */
export type Run = (request: Request, sink: ResultWriter) => Promise<void>;

const nothingDone = { affectedRows: 0, insertId: 0, warningStatus: 0, info: '' };

/** A client that has logged in: its commands, one after another, over its session. It knows no SQL. */
export class WireClient {
  readonly #channel: Channel;
  readonly #session: Session;
  readonly #extended: boolean;
  readonly #run: Run;
  #statements: PreparedStatements | undefined;

  constructor(
    channel: Channel,
    login: Login,
    session: Session,
    run: Run = (request, sink) => session.run(request, sink),
  ) {
    this.#channel = channel;
    this.#session = session;
    this.#extended = (login.mariadbCapabilities & extendedMetadata) !== 0;
    this.#run = run;
  }

  /** Accepts the login, and ends once the client has gone and its session is closed. Never fails. */
  async serve(): Promise<void> {
    const channel = this.#channel;
    try {
      this.#ok();
      void channel.flush();
      for (let payload; (payload = await channel.read()) && payload[0] !== commands.quit;) {
        try {
          await this.#obey(payload);
        } catch (error) {
          writeErrorOf(channel.writer, error);
        }
        const behind = channel.flush();
        if (behind && !(await behind)) break;
      }
    } catch (error) {
      writeErrorOf(channel.writer, error);
      void channel.flush();
    }
    await this.#session.close();
    channel.transport.end();
  }

  #obey(payload: Buffer): Promise<void> | void {
    if (payload[0] === commands.query) return this.#answer({ sql: payload.toString('utf8', 1) });
    const reader = new PayloadReader(payload);
    const statements = (this.#statements ??= new PreparedStatements());
    switch (reader.integer(1)) {
      case commands.execute:
        return this.#answer(statements.requestOf(reader));
      case commands.prepare:
        return this.#prepare(statements, reader.rest().toString());
      case commands.sendLongData:
        return statements.addLongData(reader);
      case commands.closeStatement:
        return statements.close(reader);
      case commands.resetStatement:
        statements.reset(reader);
        return this.#ok();
      case commands.initDb:
        return this.#answer({ sql: `USE ${quoteName(reader.rest().toString())}` });
      case commands.ping:
        return this.#ok();
      case commands.changeUser:
      case commands.resetConnection:
        statements.clear();
        return this.#session.reset().then(() => this.#ok());
      default:
        throw mysqlError('ER_UNKNOWN_COM_ERROR', 'Unknown command');
    }
  }

  #answer(request: Request): Promise<void> {
    const format = request.prepared ? 'binary packets' : 'text packets';
    return this.#run(request, new ResultWriter(this.#channel, this.#session, this.#extended, format));
  }

  async #prepare(statements: PreparedStatements, sql: string): Promise<void> {
    const description = await this.#session.describe(sql);
    statements.add(sql, description, this.#channel.writer, this.#extended, this.#session.status);
  }

  #ok(): void {
    writeOk(this.#channel.writer, nothingDone, this.#session.status);
  }
}
