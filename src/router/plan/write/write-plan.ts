import type { Value } from '../../../mysql/quote.js';
import type { RowIdentity } from '../../../mysql/row-identity.js';
import type { RowEffect } from '../../catalog/row-effect.js';
import type { DefinedTable } from '../../catalog/table.js';
import type { Expr, Row } from '../../sql/ast.js';
import type { Bound } from '../../sql/bound.js';
import type { Write } from '../command.js';
import type { NewKey } from './assignments.js';
import type { FamilyWrite } from './family-write.js';
import type { IdLookups } from './id-lookups.js';
import type { InsertTarget } from './insert-target.js';
import type { UpsertEffect } from './key-effects.js';
import type { Selection } from './selection.js';
import type { Template } from './template.js';
import type { WriteTrial } from './write-trial.js';

/** How to run one call of an INSERT, UPDATE or DELETE. */
export interface WritePlan {
  readonly kind: 'write';
  readonly step: WriteStep;
  readonly family?: FamilyWrite | undefined;
}

export type WriteStep = SendStep | FindByIdStep | ByKeyStep | InsertStep | UnsplitInsertStep;

/** What a statement asks of the steps that run it, whichever they are. */
export interface Demands {
  /** Set when it reads the time: the source whose clock all the others then follow. */
  readonly clockSource: string | undefined;
  readonly trial: WriteTrial | undefined;
}

/** An UPDATE or DELETE as it was written, on each shard or copy that it concerns. */
export interface SendStep extends Demands {
  readonly kind: 'send';
  readonly writes: readonly Write[];
  /** A LIMIT that the writes lack. They then go in turn, each with what is left of it. */
  readonly limit?: number;
  /** Set when it gives shard keys constants that may belong elsewhere. If they do, `moving` runs instead. */
  readonly keyChange: { readonly newKeys: readonly NewKey[]; readonly moving: ByKeyStep | Refused } | undefined;
}

/** Why there is no step for a case that may not arise. */
export interface Refused {
  readonly kind: 'refused';
  readonly message: string;
}

/** For a write that names generated IDs but no shard key: finds their shards, without locks, so the others are left alone. */
export interface FindByIdStep extends IdLookups {
  readonly kind: 'find by ID';
  /** Its writes are those of every shard that could run the statement as it stands. Only those found are sent. */
  readonly found: SendStep;
  /** Whether that is right for one shard only, as under a LIMIT. */
  readonly oneShardOnly: boolean;
  /** When the IDs are nowhere. A shard still checks the statement, but locks nothing. */
  readonly nowhere: SendStep | undefined;
  /** The step that needs no lookup, or why there is none. */
  readonly otherwise: SendStep | ByKeyStep | Refused;
}

/** Any UPDATE or DELETE in two steps: a locking SELECT finds its rows, and each shard changes its own by key. */
export interface ByKeyStep extends Demands {
  readonly kind: 'by key';
  /** For each table in turn: its shard key, the identity of the row, and the values to set. */
  readonly selection: Selection;
  /** For a write that names IDs but no shard key: finds the keys first, so that no other shard is locked. */
  readonly narrowing: Narrowing | undefined;
  readonly tables: readonly [KeyedTable, ...KeyedTable[]];
  /** Which of the selected rows must change in the order in which they came. */
  readonly order: 'none' | 'within a shard' | 'all';
}

export interface Narrowing extends IdLookups {
  /** The step's selection, with a slot in its SQL for a condition on the one table's shard key. */
  readonly selection: Selection;
}

export interface KeyedTable {
  readonly table: DefinedTable;
  readonly identity: RowIdentity;
  readonly valueCount: number;
  /** Its slots are the table, the condition, and the selected values. */
  readonly sql: Template;
  /** Set when an UPDATE assigns to the shard key or the ID. */
  readonly change: RowChange | undefined;
  /** Set when the entries of keys across shards may change. */
  readonly effect: RowEffect | undefined;
}

export interface RowChange {
  /** How many values are selected for a row. The last is its present ID. */
  readonly cellCount: number;
  /** The places among them of its new shard key and its new ID. */
  readonly keyAt: number | undefined;
  readonly idAt: number | undefined;
  /** When it assigns to the link to a parent: the places of each of its columns, before and after. */
  readonly linkAt: { readonly before: readonly number[]; readonly after: readonly number[] } | undefined;
  readonly assigned: readonly string[];
  readonly ignore: boolean;
}

/** INSERT or REPLACE: gives the rows their IDs, and sends each to its shard, or to every copy. */
export interface InsertStep extends Demands {
  readonly kind: 'insert';
  readonly target: InsertTarget;
  readonly rows: WrittenRows | SelectedRows;
  /** What follows the rows. Its slots are the table, and the values that are worked out first. */
  readonly tail: Template;
  /** Works out values of the tail that do not come with the rows. */
  readonly tailValues: readonly Selection[];
  /** Whether each row needs its own, as with RAND(). */
  readonly tailForEachRow: boolean;
  /** Set when it may change the entries of the rows that it meets, or of their children. */
  readonly upsertEffect: UpsertEffect | undefined;
  /** What ON DUPLICATE KEY UPDATE gives the shard key and the ID, other than the old or the new row's. Undefined is no constant. */
  readonly newKeys: readonly NewKey[];
  readonly newIds: readonly (Value | undefined)[];
  /** With any of those: the tail, cut after its last assignment. */
  readonly tailParts: readonly [Template, Template] | undefined;
}

/** The rows of VALUES. Their SQL is made from the statement at the last moment, while other shards are at work. */
export interface WrittenRows {
  readonly kind: 'written';
  readonly bound: Bound;
  readonly rows: readonly Row[];
  /** The parts of them that no shard can work out, and the selections that give their values in this order. */
  readonly parts: readonly RowPart[];
  readonly selections: readonly Selection[];
}

export interface RowPart {
  readonly row: number;
  readonly at: number;
  readonly expr: Expr;
  /** The column's value, which is `expr` or has it inside. */
  readonly whole: Expr;
}

/** The rows of INSERT ... SELECT, each followed by what ON DUPLICATE KEY UPDATE takes from it. */
export interface SelectedRows {
  readonly kind: 'selected';
  readonly selection: Selection;
  /** For RETURNING: a SELECT that gives its columns when there is no row. */
  readonly whenEmpty: string | undefined;
}

/** An INSERT as it was written, into an unsplit table that MySQL numbers. */
export interface UnsplitInsertStep {
  readonly kind: 'insert unsplit';
  readonly write: Write;
  /** Each row's ID: null where MySQL chooses it, and undefined where it is computed. Unset when rows can't be matched to IDs. */
  readonly givenIds: readonly (Value | undefined)[] | undefined;
  /** Whether an ID in its answer is one that MySQL chose. Undefined when only MySQL can tell. */
  readonly generatesId: boolean | undefined;
}
