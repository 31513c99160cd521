import type { Column } from '../../mysql/protocol/column.js';
import { statuses } from '../../mysql/protocol/constants.js';
import { payloadsOf, type RowPackets } from '../../mysql/protocol/packet-run.js';
import { writeColumns, writeEof } from '../../mysql/protocol/replies.js';
import type { WriteHeader } from '../execute/header.js';
import type { ResultSink } from '../session/result-sink.js';
import type { Cursor } from './cursor.js';
import { ResultEncoder, type StoredSets } from './encode-results.js';
import { readLocalFile } from './local-file.js';
import type { Peer } from './peer.js';

/** Writes one statement's results to a client. */
export class ResultWriter implements ResultSink {
  readonly format: ResultSink['format'];
  holdsAll = false;
  onGathered: ResultSink['onGathered'];
  onOk: ((header: WriteHeader) => void) | undefined;
  storedSets: StoredSets | undefined;
  /** Whether another statement of the same call follows. */
  isFollowed = false;
  /** Takes the columns and rows in the client's place. */
  cursor: Cursor | undefined;
  /** Whether any result has begun. */
  hasAnswered = false;
  readonly #peer: Peer;
  #encoder: ResultEncoder | undefined;
  #begun = false;

  constructor(peer: Peer, format: ResultSink['format']) {
    this.#peer = peer;
    this.format = format;
  }

  get readFile(): ((name: string) => AsyncIterable<Buffer>) | undefined {
    return this.#peer.sendsFiles ? (name) => readLocalFile(this.#peer, name) : undefined;
  }

  rows(given: readonly RowPackets[], columns: readonly Column[], hasMore = false): Promise<boolean> | undefined {
    const { channel } = this.#peer;
    if (!this.#begun) this.#begin(columns, hasMore);
    const rows = this.#encoder?.encode(payloadsOf(given), this.format === 'binary packets') ?? given;
    if (this.cursor) return this.cursor.add(payloadsOf(rows));
    channel.writer.packets(rows);
    return channel.isDue ? channel.flush() : undefined;
  }

  end(warnings: number, hasMore = false): void {
    if (!this.cursor) writeEof(this.#peer.channel.writer, warnings, this.#status(hasMore));
    this.#begun = false;
  }

  ok(header: WriteHeader): void {
    this.onOk?.(header);
    this.#peer.ok(header, this.#status(false));
  }

  /** A client that skips a result's rows looks for `hasMore` after its columns. */
  #begin(given: readonly Column[], hasMore: boolean): void {
    const { channel, resultsSet, extended } = this.#peer;
    this.#encoder = resultsSet && new ResultEncoder(given, resultsSet, this.storedSets);
    const columns = this.#encoder?.columns ?? given;
    this.#begun = this.hasAnswered = true;
    if (this.cursor) return void (this.cursor.columns = columns);
    channel.writer.begin().sizedInteger(columns.length).end();
    writeColumns(channel.writer, columns, extended, this.#status(hasMore));
  }

  #status(hasMore: boolean): number {
    return this.#peer.session.status | (hasMore || this.isFollowed ? statuses.moreResults : 0);
  }
}
