import type { Column } from '../../mysql/protocol/column.js';
import { statuses } from '../../mysql/protocol/constants.js';
import { writeColumns, writeEof, writeOk } from '../../mysql/protocol/replies.js';
import type { WriteHeader } from '../execute/header.js';
import type { ResultSink } from '../session/result-sink.js';
import type { Session } from '../session/session.js';
import type { Channel } from './channel.js';

const flushBytes = 2 ** 15;

/** Writes one command's results to a client. */
export class ResultWriter implements ResultSink {
  readonly format: ResultSink['format'];
  holdsAll = false;
  onGathered: ResultSink['onGathered'];
  onOk: ((header: WriteHeader) => void) | undefined;
  readonly #channel: Channel;
  readonly #session: Session;
  readonly #extended: boolean;
  #begun = false;

  constructor(channel: Channel, session: Session, extended: boolean, format: ResultSink['format']) {
    this.#channel = channel;
    this.#session = session;
    this.#extended = extended;
    this.format = format;
  }

  rows(rows: readonly Buffer[], columns: readonly Column[]): Promise<boolean> | undefined {
    const { writer } = this.#channel;
    if (!this.#begun) {
      writer.begin().sizedInteger(columns.length).end();
      writeColumns(writer, columns, this.#extended, this.#session.status);
      this.#begun = true;
    }
    for (const row of rows) writer.packet(row);
    return writer.length < flushBytes ? undefined : this.#channel.flush();
  }

  end(warnings: number, hasMore = false): void {
    writeEof(this.#channel.writer, warnings, this.#session.status | (hasMore ? statuses.moreResults : 0));
    this.#begun = false;
  }

  ok(header: WriteHeader): void {
    this.onOk?.(header);
    writeOk(this.#channel.writer, header, this.#session.status);
  }
}
