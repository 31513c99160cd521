import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { isMysqlError, mysqlError } from '../../mysql/errors.js';
import { statuses } from '../../mysql/protocol/constants.js';
import { type Login, readChangeOfUser } from '../../mysql/protocol/greeting.js';
import type { Runtime } from '../../router/session/runtime.js';
import { type Request, Session } from '../../router/session/session.js';
import { writeErrorOf } from '../../router/wire/error-packet.js';
import { greetingFor } from '../../router/wire/greet.js';
import type { ResultWriter } from '../../router/wire/result-writer.js';
import { type Host, WireClient } from '../../router/wire/wire-client.js';
import type { Grant } from '../../store/tokens.js';
import { isLoopback } from '../../is-loopback.js';
import type { Service } from '../service.js';
import { NoRoomToGather } from './client-memory.js';
import { ClientSocket, type Cut, type SocketOwner } from './client-socket.js';
import { authenticate, type Caller, checkDatabase, greet } from './log-in.js';
import type { PortMetrics } from './port-metrics.js';
import { readStoredSets } from './stored-sets.js';

/** What the port's connections share. */
export interface Port {
  readonly service: Service;
  readonly runtime: Runtime;
  readonly metrics: PortMetrics;
  readonly secureContext: SecureContext | undefined;
  readonly stallSeconds: number;
  readonly idleTransactionSeconds: number;
}

const MAX_PACKET_BYTES = 2 ** 25;
/** These two are MySQL's own defaults. */
const LOGIN_SECONDS = 10;
const IDLE_SECONDS = 8 * 3600;

/** One client of the MySQL port, from its greeting to its close. */
export class MysqlConnection implements Host, SocketOwner {
  /** Resolves once its session and its socket are closed. */
  readonly closed: Promise<void>;
  readonly #port: Port;
  readonly #socket: ClientSocket;
  /** These are set while it is logged in. An open node gives no grant. */
  #client: WireClient | undefined;
  #session: Session | undefined;
  #grant: Grant | undefined;
  #keptBytes = 0;
  /** Since anything moved, or since the login began. */
  #seconds = 0;
  #isStopping = false;
  #isCut = false;

  constructor(socket: Socket, port: Port) {
    this.#port = port;
    this.#socket = new ClientSocket(socket, port.service.budget, this);
    this.closed = this.#serve();
  }

  get socket(): Socket {
    return this.#socket.plain;
  }

  get isInTransaction(): boolean {
    return ((this.#session?.status ?? 0) & statuses.inTransaction) !== 0;
  }

  get isLoggedIn(): boolean {
    return this.#client !== undefined;
  }

  get isAtWork(): boolean {
    return this.#client?.isBusy === true && !this.#socket.channel.isIdle && !this.#socket.isSending;
  }

  /** Called once a second. */
  checkProgress(): void {
    const { service, stallSeconds, idleTransactionSeconds } = this.#port;
    const socket = this.#socket;
    if (this.#grant && service.access.isRevoked(this.#grant)) return this.cut('revoked');
    if (!this.#client || !this.#session) {
      if (++this.#seconds > Math.min(LOGIN_SECONDS, stallSeconds)) this.cut('login_timeout');
      return;
    }
    this.#seconds = socket.hasMoved() || this.isAtWork ? 0 : this.#seconds + 1;
    if (this.#client.isBusy || socket.isSending || socket.isReceiving) {
      const limitSeconds = (socket.isSending && this.#session.writeLimitSeconds) || stallSeconds;
      if (this.#seconds >= limitSeconds) this.cut('stalled');
      return;
    }
    socket.memory.settle(this.#keptBytes, 0);
    if (this.#seconds >= idleTransactionSeconds && this.isInTransaction) this.#dismiss('idle_transaction');
    else if (this.#seconds >= (this.#session.idleLimitSeconds ?? IDLE_SECONDS)) this.#dismiss('idle');
  }

  /** Closes it as soon as it is between statements and in no transaction. */
  stop(): void {
    this.#isStopping = true;
    const isBetween = !this.#client?.isBusy && !this.#socket.isReceiving;
    if (isBetween && !this.isInTransaction) this.#socket.end();
  }

  cut(reason: Cut): void {
    if (!this.#isCut) this.#port.metrics.cuts[reason]++;
    this.#isCut = true;
    this.#socket.destroy();
  }

  onClose(): void {
    if (this.#client?.isBusy) this.#session?.cancel();
  }

  admit(sql: string): Promise<void> | undefined {
    const session = this.#session;
    const isUsual = !session?.hasAnsiQuotes && !((session?.status ?? 0) & statuses.noBackslashEscapes);
    return this.#socket.memory.admit(sql, isUsual);
  }

  goesOn(keptBytes: number): boolean {
    const { memory, channel } = this.#socket;
    this.#port.metrics.commands++;
    this.#keptBytes = keptBytes;
    if (!memory.settle(keptBytes, channel.reader.promisedBytes)) this.cut('memory');
    return !this.#isCut && (!this.#isStopping || this.isInTransaction);
  }

  onDecoded(bytes: number): void {
    this.#socket.memory.onDecoded(bytes);
  }

  statistics(): string {
    return this.#port.metrics.statistics;
  }

  async #serve(): Promise<void> {
    const { runtime, secureContext, metrics } = this.#port;
    const socket = this.#socket;
    const { channel, plain } = socket;
    const greeting = greetingFor(runtime.sources.first, runtime.sessions.nextId());
    const { remoteAddress = '' } = plain;
    const caller = { socket, greeting, address: isLoopback(remoteAddress) ? 'localhost' : remoteAddress };
    try {
      for (let login: Login | undefined = await greet(caller, secureContext); login;) {
        const changeOfUser: Buffer | undefined = await (await this.#logIn(caller, login)).serve();
        login = changeOfUser && readChangeOfUser(changeOfUser, login);
        this.#client = this.#session = this.#grant = undefined;
        this.#seconds = 0;
      }
    } catch (error) {
      const isDenied = isMysqlError(error, 'ER_ACCESS_DENIED_ERROR', 'ER_DBACCESS_DENIED_ERROR');
      metrics.logins[isDenied ? 'denied' : isMysqlError(error, 'ER_CON_COUNT_ERROR') ? 'full' : 'failed']++;
      writeErrorOf(
        channel.writer,
        error instanceof RangeError ? mysqlError('ER_HANDSHAKE_ERROR', 'Bad handshake') : error,
      );
      void channel.flush();
      socket.end();
    }
    if (!plain.closed) await new Promise((resolve) => plain.once('close', resolve));
    socket.memory.close();
  }

  async #logIn(caller: Caller, login: Login): Promise<WireClient> {
    const { service, runtime, metrics } = this.#port;
    const { channel, plain } = this.#socket;
    const grant = await authenticate(caller, login, service.access);
    checkDatabase(runtime.catalog.layout.database, login, caller.address);
    if (!service.connections.keep(plain)) throw mysqlError('ER_CON_COUNT_ERROR', 'Too many connections');
    const session = new Session(runtime, {
      capabilities: login.capabilities,
      collation: login.collation,
      database: login.database,
      listedTablesOnly: grant?.role === 'data',
      readOnly: grant?.role === 'sql-read',
      client: {
        id: caller.greeting.connectionId,
        user: login.user,
        host: caller.address,
        owner: grant?.hash.toString('hex') ?? '',
        disconnect: () => this.cut('killed'),
      },
    });
    metrics.logins.accepted++;
    channel.reader.maxBytes = MAX_PACKET_BYTES;
    this.#session = session;
    this.#grant = grant;
    return (this.#client = new WireClient(
      channel,
      login,
      session,
      (request, sink) => this.#run(session, request, sink),
      this,
    ));
  }

  #run(session: Session, request: Request, sink: ResultWriter): Promise<void> {
    const { memory } = this.#socket;
    sink.onGathered = memory.onGathered;
    let waiting = this.admit(request.sql);
    if (session.characterSets.results === 'binary' && /\bSELECT\b/i.test(request.sql)) {
      const reading = Promise.resolve(waiting).then(() => readStoredSets(this.#port.runtime, request.sql));
      waiting = reading.then((sets) => void (sink.storedSets = sets));
    }
    if (waiting) return waiting.then(() => this.#runAdmitted(session, request, sink));
    return this.#runAdmitted(session, request, sink);
  }

  /** A statement that found no room for its rows has changed nothing, and gets a turn of its own. */
  #runAdmitted(session: Session, request: Request, sink: ResultWriter): Promise<void> {
    const { memory, channel } = this.#socket;
    if (channel.isClosed) return Promise.resolve();
    return session.run(request, sink).catch(async (error: unknown) => {
      if (!(error instanceof NoRoomToGather) || sink.hasAnswered) throw error;
      await memory.admitAlone();
      if (!channel.isClosed) await session.run(request, sink);
    });
  }

  /** Says why, as MySQL does. The client reads it in place of its next answer. */
  #dismiss(reason: 'idle' | 'idle_transaction'): void {
    const { channel } = this.#socket;
    const undone = this.isInTransaction ? ', and its transaction was rolled back' : '';
    const message = `The client was disconnected after ${this.#seconds} seconds of inactivity${undone}`;
    channel.writer.sequence = 0;
    writeErrorOf(channel.writer, mysqlError('ER_CLIENT_INTERACTION_TIMEOUT', message));
    void channel.flush();
    this.cut(reason);
  }
}
