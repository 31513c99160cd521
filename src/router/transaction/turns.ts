/** Work that hangs on one source must not hold up work on the others. */
const lapseMs = 100;

class Turn {
  readonly kind: 'open' | 'commit';
  holders = 0;
  start!: () => void;
  readonly started = new Promise<void>((resolve) => (this.start = resolve));

  constructor(kind: Turn['kind']) {
    this.kind = kind;
  }
}

/**
 * Lets one router's commits across sources, and its openings of snapshots, take turns. Each kind runs side by side.
 * This costs no round trip, and spares the openings a second try. It is the tallies that make them right.
 */
export class Turns {
  #current: Turn | undefined;
  readonly #waiting: Turn[] = [];
  #lapse: NodeJS.Timeout | undefined;
  readonly #openings = new Set<Promise<unknown>>();

  async take<T>(kind: Turn['kind'], work: () => Promise<T>): Promise<T> {
    let turn = (this.#current ??= new Turn(kind));
    const waits = turn.kind !== kind || this.#waiting.length > 0;
    if (waits) turn = this.#waiting.find((each) => each.kind === kind) ?? this.#queue(kind);
    turn.holders++;
    try {
      if (waits) await turn.started;
      return await work();
    } finally {
      if (--turn.holders === 0 && turn === this.#current) this.#advance();
    }
  }

  /** Notes that snapshots of several sources are being opened, until `opened` settles. */
  async whileOpening<T>(opened: Promise<T>): Promise<T> {
    let end = (): void => {};
    const opening = new Promise<void>((resolve) => (end = resolve));
    const lapse = setTimeout(() => (this.#openings.delete(opening), end()), lapseMs);
    this.#openings.add(opening);
    try {
      return await opened;
    } finally {
      clearTimeout(lapse);
      this.#openings.delete(opening);
      end();
    }
  }

  /**
   * What a commit on one source waits for, if anything. It leaves no tally. So if it followed a commit on another source
   * whose snapshot is open already, a reader would see the later commit without the earlier.
   */
  get openings(): Promise<unknown> | undefined {
    return this.#openings.size > 0 ? Promise.all(this.#openings) : undefined;
  }

  #queue(kind: Turn['kind']): Turn {
    const turn = new Turn(kind);
    this.#waiting.push(turn);
    this.#lapse ??= setTimeout(() => this.#advance(), lapseMs);
    return turn;
  }

  #advance(): void {
    clearTimeout(this.#lapse);
    this.#current = this.#waiting.shift();
    this.#current?.start();
    this.#lapse = this.#waiting.length > 0 ? setTimeout(() => this.#advance(), lapseMs) : undefined;
  }
}
