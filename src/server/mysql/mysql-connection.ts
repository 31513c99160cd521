import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { mysqlError } from '../../mysql/errors.js';
import { capabilities } from '../../mysql/protocol/constants.js';
import { type Greeting, type Login, readLogin, writeGreeting } from '../../mysql/protocol/greeting.js';
import type { Runtime } from '../../router/session/runtime.js';
import { Session } from '../../router/session/session.js';
import { Channel } from '../../router/wire/channel.js';
import { writeErrorOf } from '../../router/wire/error-packet.js';
import { greetingFor } from '../../router/wire/greet.js';
import { WireClient } from '../../router/wire/wire-client.js';
import type { Service } from '../service.js';
import { authenticate } from './log-in.js';

/** What the port's connections share. */
export interface Port {
  readonly service: Service;
  readonly runtime: Runtime;
  readonly secureContext: SecureContext | undefined;
}

const MAX_LOGIN_BYTES = 2 ** 13;
const MAX_PACKET_BYTES = 2 ** 24;

/** One client of the MySQL port, from its greeting to its close. */
export class MysqlConnection {
  /** Resolves once its session is closed. */
  readonly closed: Promise<void>;
  readonly channel: Channel;
  readonly greeting: Greeting;
  readonly address: string;
  readonly #port: Port;
  readonly #plain: Socket;
  #socket: Socket;

  constructor(socket: Socket, port: Port, id: number) {
    this.#port = port;
    this.#plain = this.#socket = socket;
    this.address = socket.remoteAddress ?? '';
    this.channel = new Channel(socket, MAX_LOGIN_BYTES);
    const greeting = greetingFor(port.runtime.sources.first, id);
    this.greeting = { ...greeting, capabilities: greeting.capabilities | (port.secureContext ? capabilities.ssl : 0) };
    this.#listen(socket);
    this.closed = this.#serve();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  async #serve(): Promise<void> {
    const { channel } = this;
    const { service, runtime } = this.#port;
    try {
      const login = await this.#greet();
      const grant = await authenticate(this, login, service.access);
      if (login.database && login.database !== runtime.catalog.layout.database)
        throw mysqlError('ER_BAD_DB_ERROR', `Unknown database '${login.database}'`);
      if (!service.connections.keep(this.#plain)) throw mysqlError('ER_CON_COUNT_ERROR', 'Too many connections');
      if (grant?.role === 'sql-read') throw mysqlError('ER_ACCESS_DENIED_ERROR', 'Access denied');
      channel.reader.maxBytes = MAX_PACKET_BYTES;
      const options = { capabilities: login.capabilities, listedTablesOnly: grant?.role === 'data' };
      await new WireClient(channel, login, new Session(runtime, options)).serve();
    } catch (error) {
      writeErrorOf(channel.writer, error);
      void channel.flush();
    }
    this.#socket.destroySoon();
  }

  async #greet(): Promise<Login> {
    const { channel } = this;
    const { secureContext } = this.#port;
    const read = async (): Promise<Login> => readLogin((await channel.read()) ?? Buffer.alloc(0));
    writeGreeting(channel.writer, this.greeting);
    void channel.flush();
    const login = await read();
    if (!secureContext) return login;
    if (!(login.capabilities & capabilities.ssl))
      throw mysqlError('ER_SECURE_TRANSPORT_REQUIRED', 'This node takes only connections that use TLS');
    this.#plain.removeAllListeners('data').pause().unshift(channel.reader.takeRest());
    channel.transport = this.#socket = new TLSSocket(this.#plain, { isServer: true, secureContext });
    this.#listen(this.#socket);
    return read();
  }

  #listen(socket: Socket): void {
    const { channel } = this;
    socket
      .on('data', (chunk: Buffer) => channel.receive(chunk))
      .on('drain', () => channel.drain())
      .on('error', () => socket.destroy())
      .on('close', () => channel.close());
  }
}
