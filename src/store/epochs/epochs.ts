import { hash, randomUUID } from 'node:crypto';
import { type Clock, MAX_LEAP_MS } from '../../clock.js';
import { Contention, type Database } from '../core/database.js';
import { stampOf, type StoreRecord, type StoreState, WATCHED_TABLES } from '../core/store-record.js';
import { tablesOfTags } from '../core/tag-table.js';
import type { Telemetry } from '../core/telemetry.js';
import { HEARD_WITHIN_MS, HEARTBEAT_MS } from '../core/timing.js';
import { type Session, TryAgain } from '../dialects/dialect.js';
import { EpochRows } from './epoch-rows.js';
import { type Cause, CAUSES, type Epoch, isAtLeast, type Look, type Observation } from './epoch.js';
import { FlapDamper } from './flap-damper.js';
import { isSameIncarnation, weighSigns } from './weigh-signs.js';
import { judge } from './witnesses.js';

/** Work that waits for an epoch to be settled shares one look in this time. */
const LOOK_AGAIN_MS = 200;
const REDECLARED_WITHIN_MS = 600_000;

/**
 * Notices whatever may have cost the database commits, and begins an epoch for it. The running nodes then vouch or
 * object, and the cause that the epoch is settled with sizes the skip of every tag.
 */
export class Epochs {
  /** Set by a node: throws if the store has lost its last heartbeat, which is all that shows rows put back in place. */
  checkCanary: ((sql: Session) => Promise<void>) | undefined;
  readonly #database: Database;
  readonly #record: StoreRecord;
  readonly #telemetry: Telemetry;
  readonly #clock: Clock;
  readonly #rows: EpochRows;
  readonly #tagTables: string[];
  readonly #damper = new FlapDamper();
  #last: Observation | undefined;
  #lastMs = -Infinity;
  #isLastStale = false;
  /** When this process objected, until that is settled. */
  #objectingSinceMs = Infinity;
  #history: Epoch[] = [];
  /** The `writtenMs` of this process's last objection. */
  #objectedMs = Infinity;

  constructor(database: Database, record: StoreRecord, telemetry: Telemetry, clock: Clock) {
    this.#database = database;
    this.#record = record;
    this.#telemetry = telemetry;
    this.#clock = clock;
    this.#rows = new EpochRows(database);
    this.#tagTables = tablesOfTags(record.opened.tagTable);
  }

  /** The present epoch, which may have begun only now and may not be settled. */
  async observe(sql: Session): Promise<Observation> {
    const last = this.#last;
    const look = await this.#look(sql);
    const isUnchanged =
      last?.generation === look.generation &&
      last.epoch.isSettled &&
      isSoonAfter(last, look) &&
      isSameIncarnation(last.epoch, look);
    let epoch = isUnchanged ? last.epoch : await this.#follow(sql, look, last);
    const cause = epoch.isSettled ? undefined : await judge(sql, epoch, look.nowMs);
    if (cause) epoch = await this.#rows.revise(sql, epoch, cause, true);
    if (epoch.doubtedMs > look.nowMs + MAX_LEAP_MS) {
      // That time was written by a clock that has been set right since.
      await this.#rows.update(sql, epoch, ['doubted_ms = ?', [look.nowMs]]);
      epoch = { ...epoch, doubtedMs: look.nowMs };
    }
    // Leaves a mark that a later restore would take back.
    if (cause || (!last && (await this.#rows.update(sql, epoch)))) this.#noteWrite(look);
    return this.#adopt({ ...look, epoch }, last);
  }

  /** The present epoch, once it is settled. */
  async settled(sql: Session): Promise<Observation> {
    const isWaiting = this.#last?.epoch.isSettled === false && this.#clock.monotonicMs() - this.#lastMs < LOOK_AGAIN_MS;
    const seen = isWaiting ? undefined : await this.observe(sql);
    if (seen?.epoch.isSettled) return seen;
    throw new TryAgain('it was restarted or replaced, and its nodes have yet to say whether it lost anything');
  }

  /** The same, but it takes the incarnation to be as it was. Whatever is done under it needs `confirm` afterwards. */
  async assume(sql: Session): Promise<Observation> {
    const last = this.#last;
    if (!last?.epoch.isSettled || this.#isLastStale) return this.settled(sql);
    const state = await this.#record.read(sql);
    return state.generation === last.generation && isSoonAfter(last, state) ? { ...last, ...state } : this.settled(sql);
  }

  /** Throws unless the tags on this connection are still those of the epoch. */
  async confirm(sql: Session, seen: Observation): Promise<void> {
    await this.checkCanary?.(sql);
    const incarnation = await this.#database.dialect.incarnation(sql, this.#tagTables);
    if (incarnation !== seen.tagIncarnation) this.#isLastStale = true;
    if (incarnation !== seen.tagIncarnation || !this.isCurrent(seen)) throw new Contention('the database');
  }

  /** A lease that ends in an earlier epoch is not used, since this node may have vouched without knowing of it. */
  isCurrent({ generation }: Observation): boolean {
    return this.#last?.generation === generation;
  }

  /** The settled epoch and those that led to it, the newest first. */
  async history(sql: Session, { epoch }: Observation): Promise<readonly Epoch[]> {
    const history = this.#history[0] === epoch ? this.#history : await this.#rows.history(sql, epoch);
    return (this.#history = history);
  }

  /**
   * Says that the store has lost something that this node wrote after `writtenMs`. False if an epoch says so already.
   * One from before that time does not, even if it is not settled: it may have come back with the backup.
   */
  async object(sql: Session, seen: Observation, writtenMs: number): Promise<boolean> {
    this.#objectedMs = writtenMs;
    // If the database's clock has gone back, two nodes would otherwise go on replacing each other's objections.
    const afterMs = Math.min(writtenMs, this.#objectingSinceMs - 1);
    const covers = ({ cause, isSettled, noticedMs }: Epoch): boolean =>
      noticedMs > afterMs && isAtLeast(cause, isSettled ? 'replaced' : 'lost');
    // Read again, since the same restore may have taken back the epoch that this process knows.
    const epoch = await this.#rows.read(sql, seen.generation);
    if (epoch && (await this.#rows.history(sql, epoch)).some(covers)) return false;
    this.#isLastStale = true;
    if (epoch?.isSettled === false && epoch.noticedMs > afterMs) await this.#rows.revise(sql, epoch, 'lost', false);
    else await this.#begin(sql, seen, epoch ?? seen.epoch, 'lost');
    this.#objectingSinceMs = seen.nowMs;
    this.#telemetry.rewind('heartbeat', 'every tag will skip forward before its next lease');
    return true;
  }

  /** A restore goes table by table, so its later steps can take back the epoch in which this node objected. */
  async upholdObjection(sql: Session, seen: Observation): Promise<void> {
    // After the database's clock was set back, no epoch could cover it.
    if (this.#objectedMs < seen.epoch.noticedMs) await this.object(sql, seen, this.#objectedMs);
  }

  /**
   * Begins an epoch on the operator's word. Nodes may have run since the restore, so the heartbeats don't tell how old
   * the backup was. But it is no older than the last such word that it holds, or than the first epoch.
   */
  async declareRestored(sql: Session): Promise<void> {
    const seen = await this.settled(sql);
    const history = await this.history(sql, seen);
    const declared = history.find(({ cause }) => isAtLeast(cause, 'redeclared'));
    const sinceMs = (declared ?? history.at(-1) ?? seen.epoch).noticedMs;
    const cause = declared && seen.nowMs - sinceMs < REDECLARED_WITHIN_MS ? 'redeclared' : 'declared';
    await this.#begin(sql, seen, { ...seen.epoch, aliveMs: sinceMs }, cause);
  }

  /** Records that the store was alive until now, unless it has lost this heartbeat or was told so a moment ago. */
  async noteAlive(sql: Session, seen: Observation, node: { id: string; beat: number }, isLast = false): Promise<void> {
    const nowMs = BigInt(seen.nowMs);
    const isNoted = await this.#rows.update(
      sql,
      seen.epoch,
      ['alive_ms = ?', [nowMs]],
      [
        'ABS(alive_ms - ?) >= ? AND EXISTS (SELECT 1 FROM segmint_nodes WHERE node_id = ? AND beat = ?)',
        [nowMs, isLast ? 0 : HEARTBEAT_MS / 2, node.id, node.beat],
      ],
    );
    if (isNoted) this.#noteWrite(seen);
  }

  async #look(sql: Session): Promise<Look> {
    // The record comes last, so that its time is from within this incarnation. But what it has to say of another
    // store or a replica matters more than that a table is missing there.
    const [incarnation, tagIncarnation] = await this.#incarnations(sql).catch(async (error: unknown) => {
      await this.#record.read(sql);
      throw error;
    });
    const state = await this.#record.read(sql);
    const present = { stamp: stampOf(incarnation, state), tagStamp: stampOf(tagIncarnation, state) };
    return { ...state, incarnation, tagIncarnation, present };
  }

  async #incarnations(sql: Session): Promise<[string, string]> {
    return [await this.#record.incarnation(sql), await this.#database.dialect.incarnation(sql, this.#tagTables)];
  }

  /** The epoch that the record names. If the database has changed since, it begins the next and starts again. */
  async #follow(sql: Session, look: Look, last: Observation | undefined): Promise<Epoch> {
    const { dialect } = this.#database;
    const named = await this.#rows.read(sql, look.generation);
    if (!named) return this.#beginFirst(sql, look);
    const isBehind = last !== undefined && named.isSettled && this.#isBehind(named, look, last);
    // A process that has been watching has its own heartbeat to go by.
    if (last && isSoonAfter(last, look) && !isBehind && isSameIncarnation(named, look)) return named;

    const lineage = await this.#lineage(sql);
    const lastWrite = await dialect.lastWrite?.(sql, look.storeId);
    // That no record is kept was weighed at this process's first look.
    const signs = {
      lineage,
      lastWrite: last && lastWrite === 'unknown' && isSameIncarnation(named, look) ? undefined : lastWrite,
    };
    // Read again, so that a write in between is not taken for a restore.
    const epoch = (await this.#rows.read(sql, look.generation)) ?? named;
    const cause = isBehind ? 'replaced' : weighSigns(epoch, look, signs);
    if (!cause) return epoch;
    this.#damper.visit(look.incarnation, this.#clock.monotonicMs());
    await this.#begin(sql, look, epoch, cause);
    throw new Contention('the epoch');
  }

  /**
   * Whether an epoch misses what this process has seen since. A server that the address comes back to still has its
   * old one. And while rows are put back table by table, the record can lose an epoch that began meanwhile.
   */
  #isBehind(named: Epoch, { incarnation }: Look, last: Observation): boolean {
    if (incarnation !== last.incarnation && this.#damper.hasVisited(incarnation)) return named.noticedMs < last.nowMs;
    return named.generation !== last.generation && named.noticedMs < last.epoch.noticedMs;
  }

  /** For a generation that has no epoch yet. A tag whose stamp is not the present one is skipped by its own age. */
  async #beginFirst(sql: Session, look: Look): Promise<Epoch> {
    const { generation, present, nowMs } = look;
    const doubtedMs = look.stamp === present.stamp ? look.stampedMs : nowMs;
    const times = { sinceMs: nowMs, noticedMs: nowMs, doubtedMs };
    const lineage = await this.#lineage(sql);
    await this.#rows.insert(sql, {
      generation,
      previous: undefined,
      ...present,
      lineage,
      cause: 'first',
      isSettled: true,
      ...times,
    });
    const epoch = await this.#rows.read(sql, generation);
    if (!epoch || !isSameIncarnation(epoch, look)) throw new Contention('the epoch');
    return epoch;
  }

  /** An epoch that was never settled is replaced, so that a restore in several steps costs one skip. */
  async #begin(sql: Session, look: Look, ending: Epoch, cause: Cause): Promise<void> {
    const lineage = await this.#lineage(sql);
    const again = await this.#look(sql);
    if (again.present.stamp !== look.present.stamp || again.present.tagStamp !== look.present.tagStamp) {
      throw new Contention('the database');
    }
    const next = { generation: randomUUID() };
    const stamp = stampOf(look.incarnation, next);
    await this.#rows.insert(sql, {
      ...next,
      previous: ending.isSettled ? ending.generation : ending.previous,
      stamp,
      tagStamp: stampOf(look.tagIncarnation, next),
      lineage,
      cause: !ending.isSettled && isAtLeast(ending.cause, cause) ? ending.cause : cause,
      isSettled: false,
      sinceMs: ending.isSettled ? ending.aliveMs : ending.sinceMs,
      noticedMs: again.nowMs,
      doubtedMs: ending.doubtedMs,
    });
    const won = await sql.change(
      'UPDATE segmint_store SET generation = ?, stamp = ?, stamped_ms = ? WHERE generation = ? AND moved_to IS NULL',
      [next.generation, stamp, again.nowMs, look.generation],
    );
    if (!won) throw new Contention('the store record');
    this.#noteWrite(again);
  }

  #adopt(seen: Observation, last: Observation | undefined): Observation {
    // Of two looks at once, the slower must not bring back an epoch that has ended, or unsettle one.
    const latest = this.#last;
    if (latest !== last && latest?.generation !== seen.generation) throw new Contention('the epoch');
    if (latest !== last && latest?.epoch.isSettled) return { ...seen, epoch: latest.epoch };

    const { cause, isSettled } = seen.epoch;
    this.#damper.visit(seen.incarnation, this.#clock.monotonicMs());
    if (latest && isSettled && !(latest.generation === seen.generation && latest.epoch.isSettled)) {
      if (cause === 'vouched') this.#damper.calm();
      this.#telemetry.epoch(CAUSES[cause]);
    }
    if (isSettled) this.#objectingSinceMs = Infinity;
    this.#last = seen;
    this.#lastMs = this.#clock.monotonicMs();
    this.#isLastStale = false;
    return seen;
  }

  async #lineage(sql: Session): Promise<string> {
    const tables = [...new Set([...WATCHED_TABLES, ...this.#tagTables])];
    return hash('sha256', await this.#database.dialect.lineage(sql, tables)).slice(0, 16);
  }

  #noteWrite({ storeId, nowMs }: Look): void {
    this.#database.dialect.noteWrite?.(storeId, nowMs);
  }
}

/** A process that was asleep, idle or cut off for longer knows no more than one that is just starting. */
function isSoonAfter(last: StoreState, now: StoreState): boolean {
  return Math.abs(now.nowMs - last.nowMs) <= HEARD_WITHIN_MS;
}
