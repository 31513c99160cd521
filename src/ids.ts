export interface CallOptions {
  /** Stops the wait. The call then rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export interface Daily {
  readonly digits: number;
  readonly zone: string;
}

/** Where a tag stands. For a daily tag, the three IDs are today's. */
export interface TagState {
  readonly start: bigint;
  readonly max: bigint;
  /** The first ID not yet leased, before any scrambling. */
  readonly counter: bigint;
  readonly daily?: Daily;
  readonly scrambled?: boolean;
}

/** What a router asks of a table's tag. Nothing in it ever lowers anything. */
export interface Raise {
  /** Moves the counter here. Nodes drop their lower IDs within a second, and nobody waits for that. */
  readonly floor?: bigint | undefined;
  /** Creates the tag if need be, and otherwise raises its `max`. */
  readonly max?: bigint | undefined;
  /** For a tag that is created. */
  readonly ordered?: boolean | undefined;
}

/** One tag's IDs. Unless scrambled, an allocator's rise; a client's may step back when it moves to another node. */
export interface Sequence {
  readonly scrambled?: boolean;
  /** An ID at once from memory, or undefined when none is held: then await `next()`. */
  tryNext(): bigint | undefined;
  /** The same as a number. Throws rather than round past 2^53. */
  tryNextNumber(): number | undefined;
  next(options?: CallOptions): Promise<bigint>;
  nextMany(count: number, options?: CallOptions): Promise<bigint[]>;
  /** Discards what is held below `floor`, and anything below it that arrives later. */
  dropBelow(floor: bigint): void;
}

/** What the allocator and the client both offer. */
export interface Ids {
  next(tag: string, options?: CallOptions): Promise<bigint>;
  /** From 1 to 100,000 IDs, not always consecutive. */
  nextMany(tag: string, count: number, options?: CallOptions): Promise<bigint[]>;
  nextSnowflake(options?: CallOptions): Promise<bigint>;
  /** From 1 to 100,000 rising snowflakes. */
  nextSnowflakes(count: number, options?: CallOptions): Promise<bigint[]>;
  sequence(tag: string, options?: CallOptions): Promise<Sequence>;
  /** The tag's first ID not yet leased, read from the store. Unless scrambled, every ID so far is below it. */
  counter(tag: string, options?: CallOptions): Promise<bigint>;
  /** A router needs this to draw from a daily or scrambled tag. */
  getTag?(tag: string): Promise<TagState>;
  /** For a router: `nextMany`, with no gap between the IDs. Not for a scrambled tag. */
  nextRun?(tag: string, count: number): Promise<bigint[]>;
  /** For a router, which needs it for AUTO_INCREMENT columns and for IDs that callers supply. */
  raise?(tag: string, raise: Raise): Promise<TagState>;
  /** The identity of the store that the IDs come from. IDs from two stores collide. */
  storeId(options?: CallOptions): Promise<string>;
  close(): Promise<void>;
}
