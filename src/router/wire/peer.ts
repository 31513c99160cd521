import { CharacterSet } from '../../mysql/character-set.js';
import { capabilities, extendedMetadata, statuses } from '../../mysql/protocol/constants.js';
import type { Login } from '../../mysql/protocol/greeting.js';
import { PayloadWriter } from '../../mysql/protocol/payload-writer.js';
import { type Ok, writeOk } from '../../mysql/protocol/replies.js';
import type { Session } from '../session/session.js';
import type { Channel } from './channel.js';
import { writeErrorOf } from './error-packet.js';
import type { Spelling } from './sql-pieces.js';

const nothingDone = { affectedRows: 0, insertId: 0, warningStatus: 0, info: '' };
const tracked = { variable: 0, database: 1 };

/** How one client speaks, and is to be spoken to. */
export class Peer {
  readonly channel: Channel;
  readonly session: Session;
  readonly extended: boolean;
  readonly sendsFiles: boolean;
  readonly #tracksState: boolean;
  /** What the client takes these to be. */
  #characterSet: string;
  #database: string | undefined;

  constructor(channel: Channel, login: Login, session: Session) {
    this.channel = channel;
    this.session = session;
    this.extended = (login.mariadbCapabilities & extendedMetadata) !== 0;
    this.sendsFiles = (login.capabilities & capabilities.localFiles) !== 0;
    this.#tracksState = (login.capabilities & capabilities.sessionTrack) !== 0;
    this.#characterSet = session.characterSets.client;
  }

  get spelling(): Spelling {
    const { characterSets, status, hasAnsiQuotes } = this.session;
    const hasBackslashEscapes = (status & statuses.noBackslashEscapes) === 0;
    return { set: CharacterSet.named(characterSets.client), hasBackslashEscapes, hasAnsiQuotes };
  }

  /** Undefined where results go as they are. A client that asks for no conversion reads the set from each column. */
  get resultsSet(): CharacterSet | undefined {
    const { results } = this.session.characterSets;
    return !results || results === 'utf8mb4' ? undefined : CharacterSet.named(results);
  }

  ok(header: Omit<Ok, 'serverStatus'> = nothingDone, status = this.session.status): void {
    writeOk(this.channel.writer, header, status, this.#tracksState ? this.#changes() : undefined);
  }

  error(error: unknown): void {
    const set = this.resultsSet;
    writeErrorOf(this.channel.writer, error, set?.isConvertible ? set : undefined);
  }

  /** Drivers learn from these how to encode and escape after a SET NAMES, and where they are after a USE. */
  #changes(): Buffer | undefined {
    const { characterSets, database } = this.session;
    if (characterSets.client === this.#characterSet && database === this.#database) return undefined;
    const changes = new PayloadWriter();
    const add = (kind: number, ...texts: string[]): void => {
      const change = new PayloadWriter();
      for (const text of texts) change.sizedBytes(text);
      changes.integer(kind, 1).sizedBytes(change.take());
    };
    if (characterSets.client !== this.#characterSet)
      add(tracked.variable, 'character_set_client', characterSets.client);
    if (database !== this.#database) add(tracked.database, database ?? '');
    [this.#characterSet, this.#database] = [characterSets.client, database];
    return changes.take();
  }
}
