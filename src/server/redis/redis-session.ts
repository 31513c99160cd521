import { hasCode, SegmintError } from '../../errors.js';
import { MAX_IDS_PER_CALL, parseCount } from '../../limits.js';
import { countIds, type Range } from '../../range.js';
import { version } from '../../version.js';
import type { Meter } from '../metrics.js';
import { toFailure } from '../problem.js';
import type { Service } from '../service.js';
import { toText } from './read-command.js';
import { encode, encodeFailure, encodeIds, OK, type Protocol, type Value } from './replies.js';

/** The replies to the first `count` of a run of equal commands. */
export interface Replies {
  readonly text: string;
  readonly count: number;
}

type Soon<T> = T | Promise<T>;

/** The least and the most arguments of each command. */
const COMMANDS = new Map<string, readonly [number, number]>([
  ['INCR', [1, 1]],
  ['INCRBY', [2, 2]],
  ['SNOWFLAKE', [0, 0]],
  ['AUTH', [1, 2]],
  ['HELLO', [0, 6]],
  ['QUIT', [0, Infinity]],
  ['PING', [0, 1]],
  ['ECHO', [1, 1]],
  ['SELECT', [1, 1]],
  ['CLIENT', [1, Infinity]],
  ['INFO', [0, Infinity]],
  ['COMMAND', [0, Infinity]],
  ['CONFIG', [2, Infinity]],
]);

/** Clients choose their features by this. */
const REDIS_VERSION = '7.0.0';
const INFO = `# Server\nredis_version:${REDIS_VERSION}\nredis_mode:standalone\nsegmint_version:${version}\n
# Persistence\nloading:0\n\n# Replication\nrole:master\n\n# Cluster\ncluster_enabled:0\n`.replaceAll('\n', '\r\n');
const CONFIG = new Map(Object.entries({ save: '', appendonly: 'no', databases: '1' }));
const MAX_NAME_LENGTH = 256;

const overloaded = new SegmintError('SEGMINT_OVERLOADED', 'The node is overloaded. Try again, or try another node');

/** What one connection has said of itself, and the commands that it can run. */
export class RedisSession {
  hasQuit = false;
  readonly #service: Service;
  readonly #isOverloaded: () => boolean;
  readonly #meter: Meter;
  readonly #id: number;
  /** An open node listens only on loopback. Any token but an admin's is checked at each command, since it may be revoked. */
  #isAdmin: boolean;
  #token: string | undefined;
  #protocol: Protocol = 2;
  #name: string | undefined;

  constructor(service: Service, id: number, isOverloaded: () => boolean) {
    this.#service = service;
    this.#isOverloaded = isOverloaded;
    this.#meter = service.metrics.meter('redis');
    this.#id = id;
    this.#isAdmin = service.access.isOpen;
  }

  /** Answers a command that came `times` in a row. Their IDs are drawn together. It never throws or rejects. */
  answer(words: readonly string[], times: number): Soon<Replies> {
    try {
      const replies = this.#run(words, times);
      return replies instanceof Promise ? replies.catch((error: unknown) => this.#fail(error, times)) : replies;
    } catch (error) {
      return this.#fail(error, times);
    }
  }

  #fail(error: unknown, count: number): Replies {
    return { text: encodeFailure(toFailure(error, this.#service)).repeat(count), count };
  }

  #run(words: readonly string[], times: number): Soon<Replies> {
    const [sent = '', first = '', second] = words;
    const name = COMMANDS.has(sent) ? sent : sent.toUpperCase();
    const arity = COMMANDS.get(name);
    if (!arity) throw unknown(`command '${quote(sent)}'`);
    if (words.length <= arity[0] || words.length > arity[1] + 1)
      throw invalid(`wrong number of arguments for '${name.toLowerCase()}' command`);

    // Some clients send INCRBY 1 for INCR.
    if (name === 'INCR' || (name === 'INCRBY' && second === '1')) return this.#drawIds(toText(first), times);
    if (name === 'INCRBY') return this.#drawRun(toText(first), parseCount(second, MAX_IDS_PER_CALL, 'The increment'));
    if (name === 'SNOWFLAKE') return this.#drawSnowflakes(times);
    const text = this.#converse(name, words.slice(1));
    return typeof text === 'string' ? { text, count: 1 } : text.then((late) => ({ text: late, count: 1 }));
  }

  #drawIds(tag: string, count: number): Soon<Replies> {
    const { segments } = this.#service.allocator;
    // Near the tag's end fewer are granted, and the commands that are left ask again.
    return this.#draw(
      tag,
      count,
      () => segments.tryTake(tag, count) ?? segments.takeRanges(tag, count).then(({ ranges }) => ranges),
    );
  }

  #drawRun(tag: string, count: number): Soon<Replies> {
    return this.#draw(tag, 1, async () => {
      const { first } = await this.#service.allocator.segments.takeConsecutive(tag, count);
      return [{ first: first + BigInt(count - 1), count: 1, increment: 1 }];
    });
  }

  #drawSnowflakes(count: number): Soon<Replies> {
    const { snowflakes } = this.#service.allocator;
    return this.#draw(undefined, count, () => snowflakes.tryTake(count) ?? snowflakes.take(count));
  }

  #draw(tag: string | undefined, commands: number, take: () => Soon<readonly Range[]>): Soon<Replies> {
    const answered = this.#meter.start(commands);
    this.#checkAccess(tag);
    if (this.#isOverloaded()) throw overloaded;
    const reply = (ranges: readonly Range[]): Replies => {
      answered?.();
      return { text: encodeIds(ranges), count: countIds(ranges) };
    };
    const ranges = take();
    return ranges instanceof Promise ? ranges.then(reply) : reply(ranges);
  }

  #checkAccess(tag?: string): void {
    if (this.#isAdmin) return;
    try {
      this.#service.access.checkToken(this.#token, 'ids', tag);
    } catch (error) {
      if (this.#token !== undefined) throw error;
      throw new SegmintError('SEGMINT_UNAUTHENTICATED', 'Authentication required. Give a token as the password');
    }
  }

  /** The commands that draw nothing. */
  #converse(name: string, args: string[]): Soon<string> {
    if (name === 'AUTH') return this.#logIn(args.at(-1) ?? '', () => OK);
    if (name === 'HELLO') return this.#hello(args);
    if (name === 'QUIT') {
      this.hasQuit = true;
      return OK;
    }
    this.#checkAccess();
    const [first, ...rest] = args;
    if (name === 'PING' && first === undefined) return '+PONG\r\n';
    if (name === 'PING' || name === 'ECHO') return this.#encode(first);
    if (name === 'INFO') return this.#encode(INFO);
    if (name === 'SELECT') {
      if (first !== '0') throw invalid('DB index is out of range. There is only database 0');
      return OK;
    }
    return this.#runSubcommand(first === undefined ? name : `${name} ${first.toUpperCase()}`, rest);
  }

  #runSubcommand(name: string, args: string[]): string {
    const lowered = args.map((arg) => arg.toLowerCase());
    switch (name) {
      case 'CLIENT SETINFO':
        return OK;
      case 'CLIENT SETNAME':
        this.#name = checkName(args[0]);
        return OK;
      case 'CLIENT GETNAME':
        return this.#encode(this.#name);
      case 'CLIENT ID':
        return this.#encode(this.#id);
      case 'CONFIG GET':
        return this.#encode(
          Object.fromEntries([...CONFIG].filter(([key]) => lowered.includes(key) || args[0] === '*')),
        );
      case 'COMMAND':
      case 'COMMAND INFO':
        return this.#encode((args.length > 0 ? args : [...COMMANDS.keys()]).map(describeCommand));
      case 'COMMAND COUNT':
        return this.#encode(COMMANDS.size);
      case 'COMMAND DOCS':
        return this.#encode({});
      default:
        throw unknown(`subcommand '${quote(name)}'`);
    }
  }

  /** `HELLO [protocol [AUTH user token] [SETNAME name]]` changes all or nothing. */
  #hello([protocol = String(this.#protocol), ...options]: string[]): Soon<string> {
    if (protocol !== '2' && protocol !== '3') return encodeFailure(invalid('unsupported protocol version'), 'NOPROTO');
    let [token, name]: (string | undefined)[] = [undefined, this.#name];
    while (options.length > 0) {
      const option = options.shift()?.toUpperCase();
      if (option === 'AUTH' && options.length >= 2) [, token] = options.splice(0, 2);
      else if (option === 'SETNAME') name = checkName(options.shift());
      else throw invalid('Syntax error in HELLO option');
    }
    const greet = (): string => {
      this.#checkAccess();
      [this.#protocol, this.#name] = [protocol === '3' ? 3 : 2, name];
      const server = { server: 'redis', version: REDIS_VERSION, proto: this.#protocol, id: this.#id };
      return this.#encode({ ...server, mode: 'standalone', role: 'master', modules: [] });
    };
    return token === undefined ? greet() : this.#logIn(token, greet);
  }

  /** A refusal leaves the connection with the rights that it had. */
  async #logIn(word: string, reply: () => string): Promise<string> {
    const { access } = this.#service;
    if (access.isOpen) return reply();
    const token = detached(word, 'utf8');
    try {
      await access.admitToken(token, 'ids');
    } catch (error) {
      const prefix = hasCode(error, 'SEGMINT_UNAUTHENTICATED') ? 'WRONGPASS' : undefined;
      return encodeFailure(toFailure(error, this.#service), prefix);
    }
    [this.#token, this.#isAdmin] = [token, access.isAdmin(token)];
    return reply();
  }

  #encode(value: Value): string {
    return encode(value, this.#protocol);
  }
}

/** Its name, arity, flags, and the first, last and step of its keys. */
function describeCommand(sent: string): Value {
  const name = sent.toUpperCase();
  const [least, most] = COMMANDS.get(name) ?? [];
  if (least === undefined) return undefined;
  const key = Number(name.startsWith('INCR'));
  return [name.toLowerCase(), (least + 1) * (least === most ? 1 : -1), [key ? 'write' : 'fast'], key, key, key];
}

function checkName(name: string | undefined): string | undefined {
  if (name === undefined || name.length > MAX_NAME_LENGTH || /[^!-~]/.test(name))
    throw invalid(`A client's name is up to ${MAX_NAME_LENGTH} ASCII characters, with no spaces`);
  return detached(name, 'latin1') || undefined;
}

/** A copy. A word that is kept would keep all that was read with it. */
function detached(word: string, encoding: BufferEncoding): string {
  return Buffer.from(word, 'latin1').toString(encoding);
}

function quote(word: string): string {
  return toText(word.slice(0, 40));
}

function unknown(what: string): SegmintError {
  return invalid(`unknown ${what}. Segmint only gives out IDs, by INCR <tag>, INCRBY <tag> <n> and SNOWFLAKE`);
}

function invalid(message: string): SegmintError {
  return new SegmintError('SEGMINT_INVALID_ARGUMENT', message);
}
