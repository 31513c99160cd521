import { Checker } from './checker.ts';
import { withFleet } from './fleet.ts';
import { promisedSkip } from './promised-skip.ts';

const STEPS = 10;
const HOUR_MS = 3_600_000;
const NO_MAX = 2n ** 63n - 2n;
const TAGS = [
  { tag: 'default', max: NO_MAX },
  { tag: 'int', step: 100, max: 2n ** 31n - 1n },
  { tag: 'ordered', ordered: true, max: NO_MAX },
  { tag: 'wide', start: 2n ** 53n - 5000n, step: 100, max: NO_MAX },
  { tag: 'tiny', step: 100, max: 20_000n },
];
const SNOWFLAKES = { tag: 'snowflakes' };
// Few workers and one ID to the sequence bit, so that slots are fought over and any shared time collides.
const LAYOUT = { snowflakeLayout: '41/2/1@2026-01-01', workers: '1-3' };

/** Each way to bring back a backup, with the evidence that it leaves. */
const RESTORES = {
  folder: { evidence: 'restart', put: (database, rows) => (database.putRows(rows), database.reboot()) },
  dump: { evidence: 'restore', put: (database, rows) => database.restore(rows) },
  failover: { evidence: 'restore', put: (database, rows) => (database.switchAway(), database.putRows(rows)) },
  rows: { evidence: 'restore', put: (database, rows) => database.putRows(rows) },
  machine: { evidence: 'command', put: (database, rows) => database.putRows(rows, { leavesNoSign: true }) },
};
/** What changes the incarnation and loses nothing. */
const UPKEEP = { restart: 'reboot', rebuild: 'rebuild', switchover: 'switchAway' };
export const DATABASE_EVENTS = { upkeep: Object.keys(UPKEEP), restores: Object.keys(RESTORES) };

const below = (limit) => Math.floor(Math.random() * limit);
const pick = (items) => items[below(items.length)];

/**
 * Runs real allocators through one seed's faults. Gives the promises broken, how many IDs were checked, and the
 * restarts and restores, in order, up to which the seed's first tag was held to its promises.
 */
export function simulate(seed) {
  return withFleet(seed, (fleet) => new World(fleet).run());
}

class World {
  #checker = new Checker();
  #backups = [];
  #events = [];
  #restores = 0;
  /** The last restore, if it was of rows: the backup, and the nodes that were running. */
  #rowsPutBack;
  #hasClockStepped = false;
  /** When the database was last out of a node's reach. */
  #outageUntilMs = -1;
  // The guarantee across a rewind rests on the database's clock, so a seed has either restores or steps of that clock.
  #forgets = Math.random() < 0.8;
  // A seed is short, so it keeps to two tags. The second is created late, and so is missing from some backups.
  #tags = [pick(TAGS.slice(0, 3)), { ...pick(TAGS), tag: 'late' }];

  constructor(fleet) {
    this.fleet = fleet;
    this.time = fleet.time;
    this.database = fleet.database;
  }

  async run() {
    const first = await this.time.settle(this.#start());
    await this.time.settle(this.#create(first, this.#tags[0]));
    this.#backUp();
    if (Math.random() < 0.3) await this.#useLateTag(first);
    this.database.faultRate = pick([0, 0, 0.02, 0.1]);

    for (let step = 0; step < STEPS; step++) {
      if (this.fleet.nodes.length === 0) void this.#start();
      await this.time.pass(0);
      for (let calls = below(3); calls > 0; calls--) void this.#draw(pick(this.fleet.running));
      await this.time.pass(pick([0, 5, 120]));
      await this.#happen();
      await this.time.pass(pick([0, 1, 30, 300, 700, 1300]));
    }

    await this.#heal();
    return { violations: this.#checker.finish(), issued: this.#checker.issued, events: this.#events };
  }

  #happen() {
    const kind = Math.random();
    if (kind < 0.15) return this.#backUp();
    if (kind < 0.3) return this.#forgets ? this.#restore(pick(DATABASE_EVENTS.restores)) : this.#stepClock();
    if (kind < 0.4) return this.#keepUp(pick(DATABASE_EVENTS.upkeep));
    if (kind < 0.55) return void (this.fleet.nodes.length < 3 && this.#start());
    const node = pick(this.fleet.running);
    if (node) void pick(this.#nodeEvents(node))();
  }

  #nodeEvents(node) {
    const { database, fleet, time } = this;
    return [
      () => fleet.stop(node, { dead: true }),
      () => fleet.stop(node),
      () => fleet.stop(node),
      () => (node.cutOffUntilMs = time.nowMs + pick([50, 1500, 7000])),
      () => (node.wallOffsetMs = pick([-HOUR_MS, -50, 50, HOUR_MS, 50_000 * HOUR_MS])),
      () => (node.monotonicOffsetMs += pick([3, 500, 40 * 60_000])),
      () => this.#advance(node),
      () => {
        // The node is given up for dead.
        node.cutOffUntilMs = time.nowMs + 4000;
        this.#freeze(HOUR_MS);
        return this.#advance(
          fleet.running.find((other) => other !== node),
          false,
        );
      },
      () => {
        const ms = pick([20, 500, 2500]);
        database.up = false;
        this.#outageUntilMs = Math.max(this.#outageUntilMs, time.nowMs + ms + 400);
        setTimeout(() => (database.up = true), ms);
      },
      () => this.#freeze(pick([60_000, 11 * 60_000, HOUR_MS])),
      () => this.#create(node, this.#tags[1]).catch(() => {}),
      () => this.#create(node, this.#tags[1]).catch(() => {}),
      () => node.allocator.store.declareRestored().catch(() => {}),
      () =>
        database.change('UPDATE segmint_tags SET max_id = MAX(start_id, max_id - ?) WHERE tag = ?', [
          BigInt(below(3000)),
          pick(this.#tags).tag,
        ]),
    ];
  }

  async #start() {
    const node = await this.fleet.start({
      ...LAYOUT,
      drift: pick([1, 0.98, 1.02]),
      wallOffsetMs: pick([0, 0, -HOUR_MS, 50_000 * HOUR_MS]),
    });
    if (node.error && node.error.code !== 'SEGMINT_UNAVAILABLE')
      this.#checker.violations.push(`start: ${node.error.stack}`);
    // As an application does when it starts.
    if (node.allocator && this.#backups.length > 0) void this.#draw(node);
    return node;
  }

  #create({ allocator }, { tag, ...settings }) {
    return allocator.createTag(tag, settings);
  }

  async #useLateTag(node) {
    await this.time.settle(this.#create(node, this.#tags[1]).catch(() => {}));
    await this.time.settle(this.#draw(node, this.#tags[1]));
  }

  #draw(node, stream = pick([...this.#tags, this.#tags[0], SNOWFLAKES])) {
    if (!node) return;
    const { snowflakes, segments } = node.allocator;
    const count = pick(stream === SNOWFLAKES ? [1, 40] : [1, 30, 400, stream.max > 2 ** 30 ? 20_000 : 1]);
    return this.#checker.watch(node, stream, count, () =>
      stream === SNOWFLAKES ? snowflakes.take(count) : segments.take(stream.tag, count),
    );
  }

  async #advance(node, mayForget = true) {
    if (!node) return;
    const { tag } = this.#tags[0];
    const registered = this.database.rows('SELECT node_id FROM segmint_nodes').map((row) => row.node_id);
    const idOf = ({ allocator }) => allocator?.heartbeat.nodeId;
    const nodes = this.fleet.running.filter((one) => registered.includes(idOf(one)));
    const forget = mayForget
      ? this.fleet.all
          .filter(({ dead }) => dead)
          .map(idOf)
          .filter((id) => registered.includes(id))
      : [];
    const [{ max_id: counter }] = this.database.rows('SELECT max_id FROM segmint_tags WHERE tag = ?', [tag]);
    const [to, restores] = [counter + BigInt(below(2000)), this.#restores];
    const done = await node.allocator.advance(tag, to, { forget }).catch(() => {});
    // A node whose registration was lost in a restore can't be waited for. One that is cut off while the database's
    // clock leaps is taken for dead.
    if (!done || restores !== this.#restores || this.#hasClockStepped) return;
    for (const one of nodes) {
      this.#checker.advanced(one, tag, to);
      if (this.fleet.nodes.includes(one)) void this.#draw(one, this.#tags[0]);
    }
  }

  /** A tag that a restore lost skips only if it is created again within the hour. */
  #freeze(ms) {
    const { tag } = this.#tags[1];
    const isStored = this.database.rows('SELECT * FROM segmint_tags').some((row) => row.tag === tag);
    if (ms > 60_000 && !isStored && this.database.reached.has(tag)) this.#checker.excuse(tag);
    this.fleet.freeze(ms);
  }

  #stepClock() {
    this.#hasClockStepped = true;
    this.database.clockOffsetMs += pick([-HOUR_MS, -500, 500, HOUR_MS]);
  }

  #keepUp(kind) {
    this.database[UPKEEP[kind]]();
    if (kind === 'restart') this.#wipeSignOfRows();
    this.#note(kind);
  }

  /** Rows that were put back unseen, and then restarted with no node left from before, look like a data folder. */
  #wipeSignOfRows() {
    const { backup, nodes } = this.#rowsPutBack ?? {};
    if (!backup || nodes.some((node) => this.fleet.nodes.includes(node))) return;
    const [{ generation }] = this.database.rows('SELECT * FROM segmint_store');
    if (generation !== backup.rows.segmint_store[0].generation) return;
    for (const tag of this.#tags) if (!this.#isCovered(tag, backup, 'folder')) this.#checker.excuse(tag.tag);
  }

  #backUp() {
    this.#backups.push({ rows: this.database.snapshot(), takenMs: this.time.nowMs, clockMs: this.database.nowMs() });
  }

  async #restore(kind) {
    const { database, fleet, time } = this;
    const backup = pick([pick(this.#backups), this.#backups.at(-1)]);
    // Rows put back under a node are noticed by its heartbeat, so no such backup is under a second old.
    const leastAgeMs = { rows: 1100, dump: 110 }[kind] ?? 0;
    await time.pass(Math.max(0, backup.takenMs + leastAgeMs - time.nowMs));
    if (kind === 'machine' || (kind === 'rows' && fleet.nodes.some((node) => this.#hasItsBeat(backup, node)))) {
      for (const node of fleet.all) void fleet.stop(node, { dead: true });
    }
    const isMisjudged = this.#mayBeVouchedFor(backup);
    RESTORES[kind].put(database, backup.rows);
    this.#restores++;
    this.#rowsPutBack = kind === 'rows' ? { backup, nodes: [...fleet.nodes] } : undefined;

    if (isMisjudged) this.#checker.excuse('snowflakes');
    for (const tag of this.#tags) if (isMisjudged || !this.#isCovered(tag, backup, kind)) this.#checker.excuse(tag.tag);
    this.#note(kind);
    if (kind !== 'machine') return;
    const { faultRate } = database;
    Object.assign(database, { faultRate: 0, up: true });
    await time.settle(fleet.command((store) => store.declareRestored()));
    database.faultRate = faultRate;
  }

  /** Whether the counter has moved less since the backup than the skip that docs/guarantees.md promises. */
  #isCovered({ tag, start = 1n, max }, { rows, clockMs }, kind) {
    const counter = rows.segmint_tags.find((row) => row.tag === tag)?.mark_id ?? start;
    const lost = Number((this.database.reached.get(tag) ?? start) - counter);
    return lost <= promisedSkip(RESTORES[kind].evidence, { counter, max }, this.database.nowMs() - clockMs);
  }

  #hasItsBeat({ rows }, { allocator, beat }) {
    // The name of a node that is starting is not known yet.
    return (
      !allocator || rows.segmint_nodes.some((row) => row.node_id === allocator.heartbeat.nodeId && row.beat >= beat)
    );
  }

  /** The one way to vouch wrongly: the backup has a node's last heartbeat because it was cut off, and a stranger leased. */
  #mayBeVouchedFor(backup) {
    const { rows, takenMs, clockMs } = backup;
    const wasCutOff = (node) =>
      this.database.faultRate > 0 || Math.max(node.cutOffUntilMs, this.#outageUntilMs) >= takenMs - 2500;
    const isListed = ({ allocator }) =>
      rows.segmint_nodes.some((row) => row.node_id === allocator?.heartbeat.nodeId && row.seen_ms >= clockMs - 5000);
    const isAround = (node) => !node.dead && !(node.stoppedMs < this.time.nowMs - 3000);
    const vouchers = this.fleet.all.filter(
      (node) => isAround(node) && wasCutOff(node) && this.#hasItsBeat(backup, node),
    );
    return this.fleet.all.some(
      (node) => node.leasedMs >= takenMs && !isListed(node) && vouchers.some((voucher) => voucher !== node),
    );
  }

  #note(event) {
    if (!this.#checker.isExcused(this.#tags[0].tag)) this.#events.push(event);
  }

  /** With the faults over, every call must end, and a new node and every running one must serve unaided. */
  async #heal() {
    const { database, fleet, time } = this;
    Object.assign(database, { faultRate: 0, up: true });
    await time.pass(Math.max(0, ...fleet.nodes.map(({ cutOffUntilMs }) => cutOffUntilMs - time.nowMs)));
    await time.pass(12_000, () => this.#checker.pending === 0 && fleet.running.length === fleet.nodes.length);
    if (fleet.nodes.length === 0) await time.settle(this.#start());
    for (const node of fleet.running) {
      for (const stream of [this.#tags[0], SNOWFLAKES]) {
        const draw = () => time.settle(this.#draw(node, stream));
        const served = (await draw()) || (await draw()) || ((await this.#waitForSlot(node)) && (await draw()));
        if (!served) this.#checker.violations.push(`${stream.tag} is stuck on ${node.name}: ${node.lastError.message}`);
      }
    }
    // As an application's start-up script does.
    if (fleet.running[0]) await this.#useLateTag(fleet.running[0]);
    await time.pass(12_000, () => this.#checker.pending === 0);
  }

  /** A slot that a step of the database's clock left just past the horizon is waited for. */
  async #waitForSlot({ lastError }) {
    if (this.#forgets || !lastError.message.includes('too far ahead')) return false;
    this.fleet.freeze(120_000);
    await this.time.pass(2000);
    return true;
  }
}
