import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { Intake } from '../../mysql/intake.js';
import { Channel, type Transport } from '../../router/wire/channel.js';
import { atEndOfTurn } from '../../stages.js';
import type { Budget } from '../memory/budget.js';
import { movedBytes } from '../memory/moved-bytes.js';
import { ClientMemory } from './client-memory.js';

/** Why the node closed a connection. */
export type Cut = 'login_timeout' | 'stalled' | 'idle' | 'idle_transaction' | 'revoked' | 'killed' | 'memory';

export interface SocketOwner {
  readonly isLoggedIn: boolean;
  /** Whether the node, not the client, is what a command waits for. */
  readonly isAtWork: boolean;
  cut(reason: Cut): void;
  onClose(): void;
}

/** A stranger may send no more, and so can take nothing from the budget. */
const MAX_LOGIN_BYTES = 2 ** 13;

/** An answer shorter than this goes out with the others of its turn of the event loop. */
const SMALL_BYTES = 2 ** 11;

/** Carries a client's packets over its socket, counting what waits in either direction. */
export class ClientSocket implements Transport {
  readonly channel: Channel = new Channel(this, MAX_LOGIN_BYTES);
  readonly memory: ClientMemory;
  /** Beneath TLS, if there is that. */
  readonly plain: Socket;
  readonly #owner: SocketOwner;
  #socket: Socket;
  /** The channel may pause it, and so may a wait for memory. */
  #pauses = 0;
  #waitsForMemory = false;
  #movedBytes = 0;
  /** A short answer, until the end of the turn. */
  #held: Buffer | undefined;

  constructor(accepted: Socket, budget: Budget, owner: SocketOwner) {
    const intake = new Intake();
    intake.onChunk = (chunk) => this.#receive(chunk);
    const socket = (this.plain = this.#socket = intake.takeOver(accepted));
    this.#owner = owner;
    this.memory = new ClientMemory(budget, socket, () => owner.isAtWork || owner.cut('memory'));
    this.#listen();
  }

  get isSending(): boolean {
    return this.#held !== undefined || this.#socket.writableLength > 0;
  }

  /** Whether the node waits for the rest of a packet. */
  get isReceiving(): boolean {
    return this.channel.isIdle && this.channel.reader.heldBytes > 0;
  }

  /** Since the last call. A wait for memory is not the client's doing. */
  hasMoved(): boolean {
    const before = this.#movedBytes;
    this.#movedBytes = movedBytes(this.#socket);
    if (!this.isSending) this.memory.holdUnread(0);
    return this.#movedBytes !== before || this.#waitsForMemory;
  }

  startTls(secureContext: SecureContext): void {
    this.#sendHeld();
    this.plain.pause().unshift(this.channel.reader.takeRest());
    const secure = (this.#socket = new TLSSocket(this.plain, { isServer: true, secureContext }));
    secure.on('data', (chunk: Buffer) => this.#receive(chunk)).disableRenegotiation();
    this.#listen();
  }

  write(bytes: Buffer): boolean {
    this.memory.onAnswering();
    if (bytes.length < SMALL_BYTES && !this.isSending) {
      this.#held = bytes;
      return (atEndOfTurn(this.#sendHeld), true);
    }
    this.#sendHeld();
    const hasRoom = this.#socket.write(bytes);
    if (!this.memory.holdUnread(this.#socket.writableLength)) this.#owner.cut('memory');
    return hasRoom;
  }

  pause(): void {
    if (this.#pauses++ === 0) this.#socket.pause();
  }

  resume(): void {
    if (--this.#pauses === 0) this.#socket.resume();
  }

  /** Closes it once what has been written is sent. */
  end(): void {
    this.#sendHeld();
    this.#socket.destroySoon();
  }

  destroy(): void {
    this.#sendHeld();
    this.#socket.destroy();
  }

  readonly #sendHeld = (): void => {
    if (this.#held) this.#socket.write(this.#held);
    this.#held = undefined;
  };

  #listen(): void {
    const socket = this.#socket;
    socket
      .on('drain', () => (this.memory.holdUnread(0), this.channel.drain()))
      .on('error', () => socket.destroy())
      .on('close', () => this.channel.isClosed || (this.channel.close(), this.#owner.onClose()));
  }

  #receive(chunk: Buffer): void {
    const { isLoggedIn, isAtWork } = this.#owner;
    this.channel.receive(chunk, isLoggedIn);
    if (!isLoggedIn) return void (this.channel.reader.heldBytes > MAX_LOGIN_BYTES && this.destroy());
    try {
      const waiting = this.memory.expect(this.channel.reader.promisedBytes, isAtWork);
      if (waiting) void this.#pauseFor(waiting);
    } catch {
      this.#owner.cut('memory');
    }
  }

  async #pauseFor(memory: Promise<void>): Promise<void> {
    this.#waitsForMemory = true;
    this.pause();
    await memory.catch(() => this.#owner.cut('memory'));
    this.#waitsForMemory = false;
    this.resume();
  }
}
