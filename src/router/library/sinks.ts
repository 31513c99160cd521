import type mysql from 'mysql2';
import type { Answer, RowOptions } from '../backend/link.js';
import type { WriteHeader } from '../execute/header.js';
import type { ResultSink } from '../session/result-sink.js';

/** Holds a whole result, as mysql2's `query` gives it. */
export class WholeResult implements ResultSink {
  readonly options: RowOptions | undefined;
  readonly takesBatches = false;
  answer: Answer = [undefined, []];

  constructor(options: RowOptions | undefined) {
    this.options = options;
  }

  rows(rows: unknown[], fields: mysql.FieldPacket[]): void {
    this.answer = [rows, fields];
  }

  ok(header: WriteHeader): void {
    this.answer = [header, undefined as never];
  }
}

/** The rows that `run` sends to a sink, one by one. It waits while a batch is being taken, and stops if the loop is left. */
export async function* streamRows<Row>(
  options: RowOptions | undefined,
  run: (sink: ResultSink) => Promise<void>,
): AsyncGenerator<Row> {
  type Offer = { rows: unknown[]; resume: (wanted: boolean) => void } | undefined;
  let offer: (offer: Offer) => void = () => {};
  const nextOffer = (): Promise<Offer> => new Promise((resolve) => (offer = resolve));
  let pending = nextOffer();
  const rows = (batch: unknown[]): Promise<boolean> => new Promise((resume) => offer({ rows: batch, resume }));
  const running = run({ options, takesBatches: true, rows, ok() {} });
  const end = (): void => offer(undefined);
  running.then(end, end);
  let taken: Offer;
  try {
    while ((taken = await pending)) {
      pending = nextOffer();
      for (const row of taken.rows) yield row as Row;
      taken.resume(true);
    }
  } finally {
    taken?.resume(false);
    await running;
  }
}
