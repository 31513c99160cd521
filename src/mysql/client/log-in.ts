import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import tls from 'node:tls';
import mysql from 'mysql2';
import type { Address } from '../connection-options.js';
import { Intake } from '../intake.js';
import { capabilities, extendedMetadata, markers } from '../protocol/constants.js';
import { type Greeting, type Login, readGreeting, writeLogin } from '../protocol/greeting.js';
import { PacketReader } from '../protocol/packet-reader.js';
import { PacketWriter } from '../protocol/packet-writer.js';
import { PayloadReader } from '../protocol/payload-reader.js';
import { readError } from '../protocol/replies.js';

/** A socket on which the next thing to send is a command. */
export interface LoggedIn {
  readonly socket: Socket;
  /** The only way to the socket's bytes. */
  readonly intake: Intake;
  readonly greeting: Greeting;
  readonly extended: boolean;
}

const always =
  capabilities.longFlag |
  capabilities.connectWithDb |
  capabilities.protocol41 |
  capabilities.transactions |
  capabilities.secureConnection |
  capabilities.multiResults |
  capabilities.preparedMultiResults |
  capabilities.pluginAuth |
  capabilities.longAuthData;
const maxLoginBytes = 2 ** 16;
const maxRounds = 10;
const { mysql_clear_password: cleartext, ...hashingPlugins } = mysql.authPlugins;

/** Connects with the `wanted` capabilities. The proofs of the password are made by mysql2's plugins. */
export async function logIn(address: Address, wanted: number, timeoutMs: number): Promise<LoggedIn> {
  const { socketPath, host, port, enableKeepAlive: keepAlive = true, keepAliveInitialDelay } = address;
  const intake = new Intake();
  const place = socketPath ? { path: socketPath } : { host, port };
  const { onread } = intake;
  const talk = new Talk(connect({ ...place, noDelay: true, keepAlive, keepAliveInitialDelay, onread }), intake);
  const timer = setTimeout(
    () => talk.socket.destroy(Object.assign(new Error('connect ETIMEDOUT'), { code: 'ETIMEDOUT' })),
    timeoutMs,
  );
  try {
    const greeting = readGreeting(await talk.next());
    const offersTls = (greeting.capabilities & capabilities.ssl) !== 0;
    if (address.ssl && !offersTls && !address.tlsIsOptional)
      throw Object.assign(new Error('the server offers no TLS'), { code: 'HANDSHAKE_NO_SSL_SUPPORT' });
    const ssl = offersTls ? address.ssl : undefined;
    const mariadbCapabilities = greeting.mariadbCapabilities & extendedMetadata;
    const login: Login = {
      capabilities:
        (always | wanted | (ssl ? capabilities.ssl : 0) | (mariadbCapabilities ? 0 : capabilities.mysql)) &
        greeting.capabilities,
      mariadbCapabilities,
      collation: mysql.Charsets.UTF8MB4_UNICODE_CI,
      user: address.user ?? '',
      database: address.database,
      plugin: Object.hasOwn(hashingPlugins, greeting.plugin) ? greeting.plugin : 'mysql_native_password',
      proof: Buffer.alloc(0),
    };
    if (ssl) {
      talk.send((writer) => writeLogin(writer, login, { beforeTls: true }));
      await talk.secure(host, ssl);
    }
    await prove(talk, { ...address, ssl }, login, greeting.salt);
    return { socket: talk.socket, intake, greeting, extended: mariadbCapabilities !== 0 };
  } catch (error) {
    talk.socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function prove(talk: Talk, config: Address, login: Login, salt: Buffer): Promise<void> {
  let answer = pluginNamed(login.plugin, config);
  const proof = (await answer(salt)) ?? login.proof;
  talk.send((writer) => writeLogin(writer, { ...login, proof }));
  for (let round = 0; round < maxRounds; round++) {
    const reader = new PayloadReader(await talk.next());
    const marker = reader.integer(1);
    if (marker === markers.ok) return;
    if (marker === markers.eof) answer = pluginNamed(reader.terminatedText(), config);
    const reply = await answer(reader.rest());
    if (reply) talk.send((writer) => writer.packet(reply));
  }
  throw new Error('the login does not end');
}

function pluginNamed(name: string, config: Address): (challenge: Buffer) => Promise<Buffer | undefined> {
  const offered = { ...hashingPlugins, ...(config.enableCleartextPlugin && { mysql_clear_password: cleartext }) };
  const standard = Object.entries(offered).find(([each]) => each === name)?.[1] as
    ((options: object) => mysql.AuthPlugin) | undefined;
  const plugin = config.authPlugins?.[name] ?? standard?.({});
  if (!plugin) {
    const cure = name === 'mysql_clear_password' ? '; enableCleartextPlugin=true allows it' : '';
    throw new Error(`the account logs in by the plugin ${name}${cure}`);
  }
  const step = plugin({ connection: { config }, command: config } as unknown as Parameters<mysql.AuthPlugin>[0]);
  return async (challenge) => {
    const reply = await step(challenge);
    return typeof reply === 'string' ? Buffer.from(reply) : (reply ?? undefined);
  };
}

/** The packets of a login, one at a time. */
class Talk {
  socket: Socket;
  readonly #reader = new PacketReader(maxLoginBytes);
  readonly #writer = new PacketWriter();
  #failure: Error | undefined;
  #wake = (): void => {};
  readonly #intake: Intake;

  constructor(socket: Socket, intake: Intake) {
    this.socket = this.#listen(socket);
    this.#intake = intake;
    intake.onChunk = (chunk) => (this.#reader.push(chunk), this.#wake());
  }

  /** Throws the server's error. */
  async next(): Promise<Buffer> {
    let payload;
    while (!(payload = this.#reader.next())) {
      if (this.#failure) throw this.#failure;
      await new Promise<void>((resolve) => (this.#wake = resolve));
    }
    if (payload[0] === markers.error) throw readError(payload);
    this.#writer.sequence = this.#reader.sequence + 1;
    return payload;
  }

  send(write: (writer: PacketWriter) => void): void {
    write(this.#writer);
    this.socket.write(this.#writer.take());
  }

  async secure(host: string, { verifyIdentity, ...options }: mysql.SslOptions): Promise<void> {
    // What came before TLS must not pass for what came through it.
    this.#reader.takeRest();
    this.socket = this.#listen(
      tls.connect({
        ...(options as tls.ConnectionOptions),
        rejectUnauthorized: options.rejectUnauthorized !== false,
        socket: this.socket,
        ...(!isIP(host) && { servername: host }),
        checkServerIdentity: (_, certificate) =>
          verifyIdentity ? tls.checkServerIdentity(host, certificate) : undefined,
      }),
    );
    this.socket.on('data', (chunk: Buffer) => this.#intake.onChunk(chunk));
    await once(this.socket, 'secureConnect');
  }

  #listen(socket: Socket): Socket {
    const fail = (error: Error): void => ((this.#failure ??= error), this.#wake());
    return socket.on('error', fail).on('close', () => fail(new Error('the server closed the connection')));
  }
}
