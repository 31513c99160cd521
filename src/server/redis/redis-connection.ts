import type { Socket } from 'node:net';
import { atEndOfTurn } from '../../stages.js';
import type { Claim } from '../memory/budget.js';
import { toFailure } from '../problem.js';
import type { Service } from '../service.js';
import { type Command, readCommand } from './read-command.js';
import type { RedisSession, Replies } from './redis-session.js';
import { encodeFailure } from './replies.js';

/** The most equal commands that are answered together. */
const MAX_REPEATS = 256;
const MAX_REMEMBERED_BYTES = 256;
/** This much is part of what a connection is counted as. */
const FREE_BYTES = 4096;
/** A reply's place in a chain of strings. */
const LINK_BYTES = 64;
/** Node reads once more after a pause, on top of what it may have buffered. */
const PAUSED_BYTES = 128 * 2 ** 10;
/** After this much in replies, other callers get their turn. */
const TURN_BYTES = 64 * 2 ** 10;
/** Many clients send a whole pipeline before they read, so replies wait here until the caller is this far behind. */
const MAX_UNSENT_BYTES = 16 * 2 ** 20;
/** Closing at once, with input unread, would reset the connection and could lose the last replies. */
const LINGER_MS = 1000;

/**
 * Reads one caller's commands and answers them in order. It stops reading while one waits, or while the caller lags.
 * The socket emits what it reads as `latin1` events.
 */
export class RedisConnection {
  readonly closed: Promise<void>;
  readonly #socket: Socket;
  readonly #service: Service;
  readonly #session: RedisSession;
  readonly #claim: Claim;
  /** One character for each byte, as the replies are. */
  #input = '';
  #at = 0;
  /** A read that held one command and no more. Most callers send the same one again and again. */
  #lastRead = '';
  #lastCommand: Command | undefined;
  #output = '';
  #outputBytes = 0;
  #writingBytes = 0;
  #flushIsDue = false;
  #turnIsDue = false;
  #waiting = false;
  #paused = false;
  /** Set when what has been read is all that will be answered. */
  #ending = false;
  #stalledSeconds = 0;

  constructor(socket: Socket, service: Service, session: RedisSession) {
    this.#socket = socket;
    this.#service = service;
    this.#session = session;
    this.#claim = service.budget.claim(socket);
    socket.on('latin1', (text: string) => this.#receive(text));
    socket.on('end', () => this.end());
    socket.on('error', () => socket.destroy());
    this.closed = new Promise((resolve) => socket.on('close', () => resolve(this.#claim.close())));
  }

  /** Answers what has been read, and closes. */
  end(): void {
    this.#ending = true;
    this.#proceed();
  }

  /** Called each second. Closes the connection if it has been too long over sending a command, or reading a reply. */
  checkProgress(limitSeconds: number): void {
    const waitsForCaller = !this.#waiting && (this.#input !== '' || this.#writingBytes > 0);
    this.#stalledSeconds = waitsForCaller ? this.#stalledSeconds + 1 : 0;
    if (this.#stalledSeconds > limitSeconds) this.#socket.destroy();
  }

  #receive(text: string): void {
    if (this.#ending) return;
    this.#input = this.#input.slice(this.#at) + text;
    this.#at = 0;
    this.#proceed();
  }

  #proceed(): void {
    if (this.#socket.destroyed || this.#socket.writableEnded) return;
    const mostBytes = Math.min(this.#outputBytes + TURN_BYTES, MAX_UNSENT_BYTES);
    let isHeldUp = false;
    while (!this.#waiting && this.#at < this.#input.length) {
      isHeldUp = this.#outputBytes > mostBytes;
      if (isHeldUp || !this.#answerNext()) break;
    }
    if (this.#at === this.#input.length) [this.#input, this.#at] = ['', 0];
    this.#pause((isHeldUp || this.#waiting) && this.#input.length > FREE_BYTES);
    if (!this.#count()) return void this.#socket.destroy();
    if (isHeldUp && this.#outputBytes <= MAX_UNSENT_BYTES) this.#proceedSoon();
    if (this.#output !== '') this.#flushSoon();
    else if (this.#ending && !this.#waiting && this.#writingBytes === 0) this.#close();
  }

  /** False if no whole command is there. */
  #answerNext(): boolean {
    const [input, start] = [this.#input, this.#at];
    let command: Command | undefined;
    try {
      command = input === this.#lastRead ? this.#lastCommand : readCommand(input, start);
    } catch (error) {
      this.#queue(encodeFailure(toFailure(error, this.#service)));
      this.#stopReading();
    }
    if (!command) return false;
    const length = command.end - start;
    if (length === input.length && length <= MAX_REMEMBERED_BYTES)
      [this.#lastRead, this.#lastCommand] = [input, command];
    if (command.words.length === 0) return Boolean((this.#at += length));

    const replies = this.#session.answer(command.words, countRepeats(input, start, length));
    if (replies instanceof Promise) {
      this.#waiting = true;
      void this.#claim.during(replies).then((late) => {
        this.#waiting = false;
        this.#accept(late, length);
        this.#proceed();
      });
    } else this.#accept(replies, length);
    return true;
  }

  #accept({ text, count }: Replies, commandLength: number): void {
    this.#at += count * commandLength;
    this.#queue(text);
    if (this.#session.hasQuit) this.#stopReading();
  }

  #queue(text: string): void {
    this.#output += text;
    this.#outputBytes += 2 * text.length + LINK_BYTES;
  }

  #stopReading(): void {
    this.#ending = true;
    this.#at = this.#input.length;
  }

  #pause(paused: boolean): void {
    if (paused === this.#paused) return;
    this.#paused = paused;
    if (paused) this.#socket.pause();
    else this.#socket.resume();
  }

  /** Brings the claim into line with what is held. False if the budget has no room for that. */
  #count(): boolean {
    const held = this.#input.length + this.#outputBytes + this.#writingBytes + (this.#paused ? PAUSED_BYTES : 0);
    const more = Math.max(0, held - FREE_BYTES) - this.#claim.bytes;
    if (more < 0) this.#claim.giveBack(-more);
    return more <= 0 || this.#claim.tryTake(more);
  }

  #flushSoon(): void {
    if (this.#flushIsDue || this.#writingBytes > 0) return;
    this.#flushIsDue = true;
    atEndOfTurn(this.#flush);
  }

  #proceedSoon(): void {
    if (this.#turnIsDue) return;
    this.#turnIsDue = true;
    setImmediate(() => {
      this.#turnIsDue = false;
      this.#proceed();
    });
  }

  /** One write is under way at a time, so that what waits behind it is one string. */
  readonly #flush = (): void => {
    this.#flushIsDue = false;
    if (this.#output === '' || this.#writingBytes > 0 || this.#socket.destroyed) return;
    const output = this.#output;
    this.#writingBytes = this.#outputBytes;
    this.#output = '';
    this.#outputBytes = 0;
    this.#socket.write(output, 'latin1', this.#written);
  };

  readonly #written = (): void => {
    this.#writingBytes = this.#stalledSeconds = 0;
    this.#claim.noteProgress();
    this.#proceed();
  };

  #close(): void {
    this.#socket.end().resume();
    setTimeout(() => this.#socket.destroy(), LINGER_MS).unref();
  }
}

/** How many times in a row the `length` characters at `start` stand in `input`. A pipeline mostly repeats one command. */
function countRepeats(input: string, start: number, length: number): number {
  const most = Math.min(MAX_REPEATS, Math.floor((input.length - start) / length));
  if (most === 1) return 1;
  const command = input.slice(start, start + length);
  let count = 1;
  while (count < most && input.slice(start + count * length, start + (count + 1) * length) === command) count++;
  return count;
}
