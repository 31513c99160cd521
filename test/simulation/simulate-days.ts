import { listIds } from '../../src/range.ts';
import { LeasedSequence } from '../../src/segment/leased-sequence.ts';
import { withFleet } from './fleet.ts';

const STEPS = 16;
const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const DIGITS = 5;
const EXPECTED_ERRORS = ['SEGMINT_UNAVAILABLE', 'SEGMINT_CLOSED', 'SEGMINT_EXHAUSTED'];
/** Each with the eve of a change of its clocks. Santiago's skip midnight or repeat the hour before, and Havana's repeat it. */
const PLACES = [
  ['UTC', '2027-12-31T12:00Z'],
  ['America/Santiago', '2027-04-03T12:00Z'],
  ['America/Santiago', '2027-09-04T12:00Z'],
  ['America/Havana', '2027-11-06T12:00Z'],
].map(([zone, eve]) => ({ zone, eveMs: Date.parse(eve), format: new Intl.DateTimeFormat('sv', { timeZone: zone }) }));

const pick = (items) => items[Math.floor(Math.random() * items.length)];

/** Runs one daily tag through midnights, wrong clocks and restores. Gives the promises broken, and what it met. */
export function simulateDays(seed) {
  return withFleet(seed, (fleet) => new Days(fleet).run());
}

class Days {
  #violations = [];
  #issued = new Set();
  #dates = new Set();
  #backups = [];
  #restores = 0;
  #place = pick(PLACES);
  #kind = pick([{}, {}, { scrambled: true }, { ordered: true }]);
  // The guarantee across a restore rests on the database's clock, so a seed has either restores or steps of that clock.
  #forgets = Math.random() < 0.6;
  // Midnight is missed only if a node's monotonic clock stands still while its other one is set back.
  #suspends = Math.random() < 0.5;
  #clockErrorMs = 0;
  #hasClockStepped = false;

  constructor(fleet) {
    this.fleet = fleet;
    this.time = fleet.time;
    this.database = fleet.database;
  }

  async run() {
    const { fleet, time, database } = this;
    fleet.freeze(this.#place.eveMs - database.nowMs());
    const { allocator } = await time.settle(fleet.start());
    await time.settle(allocator.createTag('day', { daily: { digits: DIGITS, zone: this.#place.zone }, ...this.#kind }));
    this.client = this.#openClient();
    this.#backups.push({ rows: database.snapshot() });
    database.faultRate = pick([0, 0, 0.05]);

    for (let step = 0; step < STEPS; step++) {
      if (fleet.nodes.length === 0) await time.settle(fleet.start());
      void this.#draw(pick(fleet.running), pick([1, 30, 400]));
      if (Math.random() < 0.3) void this.#watch(() => this.client.nextMany(3));
      await time.pass(pick([0, 5, 120]));
      await pick(this.#events(pick(fleet.running) ?? {}))();
      this.#tryEveryone();
      await time.pass(pick([0, 1, 300, 1300]));
      this.#tryEveryone();
    }

    await this.#heal();
    return {
      violations: this.#violations,
      issued: this.#issued.size,
      days: this.#dates.size,
      restores: this.#restores,
    };
  }

  #events(node) {
    const { fleet, database } = this;
    const misplace = () => (this.#forgets ? this.#restore() : this.#stepClock());
    const nearMidnight = () => this.#freeze(Math.max(0, this.#msToMidnight() - pick([0, 3, 200, 1500])));
    return [
      nearMidnight,
      nearMidnight,
      nearMidnight,
      misplace,
      misplace,
      () => this.#freeze(pick([2000, 60_000, HOUR_MS, DAY_MS])),
      () => this.#backups.push({ rows: database.snapshot() }),
      () => void (fleet.nodes.length < 3 && fleet.start()),
      () => void fleet.stop(node, { dead: Math.random() < 0.5 }),
      () => (node.cutOffUntilMs = this.time.nowMs + pick([50, 3000])),
      () => (node.wallOffsetMs += pick([50, HOUR_MS, 3650 * DAY_MS]) * (this.#suspends ? 1 : pick([1, -1]))),
      () => database.reboot(),
    ];
  }

  #freeze(ms) {
    this.fleet.freeze(ms);
    if (this.#suspends) for (const node of this.fleet.nodes) node.monotonicOffsetMs -= ms;
  }

  #stepClock() {
    const errorMs = pick([0, -500, 500, -HOUR_MS, -DAY_MS, DAY_MS, 3650 * DAY_MS]);
    this.database.clockOffsetMs += errorMs - this.#clockErrorMs;
    this.#clockErrorMs = errorMs;
    this.#hasClockStepped = true;
  }

  /** Restores a backup if docs/order-numbers.md covers it: no day has used a third of what it had left since. */
  async #restore() {
    const { database, fleet, time } = this;
    await time.pass(110);
    const now = database.snapshot().segmint_tags.map(({ tag, mark_id: mark }) => [tag, mark]);
    const isCovered = ({ rows }) =>
      [...database.reached, ...now].every(([name, reached]) => {
        if (!name.includes('/')) return true;
        const end = (BigInt(name.split('/')[1]) + 1n) * 10n ** BigInt(DIGITS);
        const kept = rows.segmint_tags.find(({ tag }) => tag === name)?.mark_id ?? end - 10n ** BigInt(DIGITS) + 1n;
        return reached - kept <= (end - kept) / 3n;
      });
    const backup = pick(this.#backups.filter(isCovered));
    if (!backup) return;
    if (Math.random() < 0.6) for (const node of fleet.nodes) void fleet.stop(node, { dead: true });
    // A node that is cut off may vouch for a backup that has its last heartbeat.
    else if (database.faultRate > 0 || fleet.all.some((node) => node.cutOffUntilMs > 0)) return;
    if (Math.random() < 0.5) database.switchAway();
    database.restore(backup.rows);
    this.#restores++;
  }

  /** Leases as `segmint/client` does, on a machine whose monotonic clock misses every suspension. */
  #openClient() {
    const source = async (tag, { needed, wanted }) => {
      const node = pick(this.fleet.running);
      if (!node) throw Object.assign(new Error('no node runs'), { code: 'SEGMINT_UNAVAILABLE' });
      const lease = await node.allocator.segments.takeRanges(tag, Math.max(needed, wanted), { needed });
      return { ...lease, ordered: lease.day === undefined };
    };
    const clock = { wallMs: () => this.database.nowMs(), monotonicMs: () => this.time.nowMs };
    return new LeasedSequence('day', source, clock);
  }

  #draw(node, count) {
    return node && this.#watch(async () => listIds(await node.allocator.segments.take('day', count)));
  }

  #tryEveryone() {
    for (const sequence of [
      this.client,
      ...this.fleet.running.map(({ allocator }) => allocator.segments.known('day')),
    ]) {
      const id = sequence?.tryNext();
      if (id !== undefined) this.#check([id], this.database.nowMs());
    }
  }

  async #watch(call) {
    const askedMs = this.database.nowMs();
    try {
      const ids = await call();
      this.#check(ids, askedMs);
      return ids;
    } catch (error) {
      if (!EXPECTED_ERRORS.includes(error.code)) this.#violations.push(error.stack);
    }
  }

  #check(ids, askedMs) {
    // The database's clock is read to the millisecond.
    const [askedOn, answeredOn] = [this.#dateAt(askedMs - 1), this.#dateAt(this.database.nowMs())];
    for (const id of ids.map(Number)) {
      const date = Math.floor(id / 10 ** DIGITS);
      if (this.#issued.has(id)) this.#violations.push(`duplicate ${id}`);
      if (!this.#hasClockStepped && (date < askedOn || date > answeredOn)) this.#violations.push(`${id} on ${askedOn}`);
      this.#issued.add(id);
      this.#dates.add(date);
    }
  }

  #dateAt(ms) {
    return Number(this.#place.format.format(ms).replaceAll('-', ''));
  }

  /** In these zones, days start on the hour. */
  #msToMidnight() {
    const nowMs = this.database.nowMs();
    let ms = HOUR_MS - (nowMs % HOUR_MS);
    while (this.#dateAt(nowMs + ms) === this.#dateAt(nowMs)) ms += HOUR_MS;
    return ms;
  }

  /** With the faults over and the clock right, the tag gives that day's numbers unaided. */
  async #heal() {
    const { database, fleet, time } = this;
    Object.assign(database, { faultRate: 0, clockOffsetMs: database.clockOffsetMs - this.#clockErrorMs });
    this.client.close();
    this.#freeze(this.#msToMidnight() + 12 * HOUR_MS);
    await time.pass(4000);
    const node = fleet.running[0] ?? (await time.settle(fleet.start()));
    const [id] = (await time.settle(this.#draw(node, 1))) ?? (await time.settle(this.#draw(node, 1))) ?? [];
    if (!String(id).startsWith(this.#dateAt(database.nowMs()))) this.#violations.push(`at the end it gives ${id}`);
  }
}
