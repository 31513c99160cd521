import { randomBytes, randomInt } from 'node:crypto';
import { readDefinition, withConstraintsFor } from '../../../mysql/definition.js';
import { mysqlError } from '../../../mysql/errors.js';
import { quoteName } from '../../../mysql/quote.js';
import { nodeAt, type Table } from '../../catalog/table.js';
import { readView, type View } from '../../catalog/views.js';
import { parseView, type ViewDefinition } from '../../sql/parse-view.js';
import { type Edit, inserting, replacing, spliceText } from '../../sql/splice.js';
import { tableNames } from '../../sql/table-names.js';
import type { Context } from '../context.js';
import { dmlNameEdits } from '../dml-names.js';
import { edited } from '../edit-statement.js';
import { isReserved } from '../names.js';
import { ownTables, queryOf } from './view-query.js';

/** MySQL names a view's column `Name_exp_1` if its text is longer. */
const maxColumnNameLength = 64;

type Send = (sql: string) => Promise<unknown>;

/**
 * A view made for a moment on the first source, over one shard of each table. MySQL then judges it, spells out its stars
 * and names, and says what its columns are. No row is read.
 */
export class Probe {
  readonly #context: Context;
  readonly #send: Send;
  readonly #suffix = randomBytes(6).toString('hex');
  /** The physical name of each logical table and view in use. */
  readonly #physical = new Map<string, string>();
  readonly #drops: string[] = [];

  /** `send` makes the views. One that is kept must be made under its author's collation. */
  static async use<T>(
    context: Context,
    view: ViewDefinition,
    work: (name: string, probe: Probe) => Promise<T>,
    send: Send = (sql) => context.sources.first.control(sql),
  ): Promise<T> {
    const probe = new Probe(context, send);
    try {
      return await work(await probe.#createView(view, []), probe);
    } catch (error) {
      if (error instanceof Error)
        for (const [name, physical] of [...probe.#physical].filter(([, each]) => isReserved(each)))
          error.message = error.message.replaceAll(physical, () => name);
      throw error;
    } finally {
      if (probe.#drops.length > 0) await context.sources.first.control(probe.#drops.join(';'));
    }
  }

  private constructor(context: Context, send: Send) {
    this.#send = send;
    this.#context = context;
  }

  /** The view as MySQL prints it, with logical names and the DEFINER that it was given. */
  async read(physical: string, { target, definer }: ViewDefinition): Promise<View> {
    const view = await readView(this.#context.sources.first, physical);
    const printed = parseView(view.definition);
    const logical = new Map([...this.#physical].map(([name, each]) => [each, name]));
    const edits = tableNames(printed.tokens).flatMap((table): Edit[] => {
      const name = table.schema ? undefined : logical.get(table.name.value);
      const alias = printed.tokens[table.next];
      const end = alias?.kind === 'quoted' && alias.value === name ? alias.end : table.end;
      return name === undefined ? [] : [{ start: table.start, end, text: quoteName(name) }];
    });
    edits.push(replacing(printed.target, quoteName(target.name.value)));
    if (definer && printed.definer)
      edits.push(replacing(printed.definer, `DEFINER=${quoteName(definer.user)}@${quoteName(definer.host)}`));
    return { ...view, name: target.name.value, definition: spliceText(view.definition, edits) };
  }

  /** `outer` are the views that are being made over this one. */
  async #createView(view: ViewDefinition, outer: readonly string[]): Promise<string> {
    const { sources, names } = this.#context;
    const { layout } = names;
    const { name, start, end } = view.target;
    if (outer.includes(name.value))
      throw mysqlError(
        'ER_VIEW_RECURSIVE',
        `${quoteName(layout.database)}.${quoteName(name.value)} contains view recursion`,
      );
    const query = queryOf(view);
    const edits: Edit[] = [];
    for (const ref of ownTables(query.root, layout)) {
      const used = ref.name.value;
      const [inner, table] = [layout.views.get(used), layout.tables.get(used)];
      if (used === name.value) await this.#createView(view, [used]);
      const physical =
        this.#physical.get(used) ??
        (inner
          ? await this.#createView(parseView(inner.definition), [...outer, name.value])
          : table?.schema && (await this.#placeOf(table)));
      if (!physical) continue;
      this.#physical.set(used, physical);
      edits.push({ start: (ref.schema ?? ref.name).start, end: ref.name.end, text: quoteName(physical) });
      if (!ref.alias) edits.push(inserting((ref.partitions ?? ref.name).end, ` AS ${quoteName(used)}`));
    }
    const probe = this.#newName(name.value, 'VIEW');
    const { sql, root } = edited(
      query,
      [...edits, ...dmlNameEdits(query, names)],
      sources.first.flavor,
      maxColumnNameLength,
    );
    // The DEFINER need not exist, since the router's own account reads the shards.
    const head = [
      view.definer && replacing(view.definer, ''),
      { start, end, text: probe },
      replacing(view.query, sql.slice(0, root.end)),
    ];
    const verb = { start: 0, end: view.tokens[0]?.end ?? 0, text: 'CREATE' };
    await this.#send(spliceText(view.sql, [verb, ...head.filter((edit) => edit !== undefined)]));
    return probe;
  }

  /** A table with no shard on the first source gets an empty copy there. */
  async #placeOf(table: Table): Promise<string> {
    const { sources } = this.#context;
    const here = table.nodes.find(({ source }) => source === sources.first.name);
    if (here) return here.table;
    const node = nodeAt(table, 0);
    const definition = (await readDefinition(sources.get(node.source), node.table)) ?? '';
    const withoutParents = definition.replace(/,\n {2}CONSTRAINT `[^`]*` FOREIGN KEY .*?(?=,?\n)/g, '');
    const copy = this.#newName(table.name, 'TABLE');
    await sources.first.control(`CREATE TABLE ${copy} ${withConstraintsFor(withoutParents, `p${randomInt(1e6)}`)}`);
    return copy;
  }

  #newName(logical: string, kind: 'TABLE' | 'VIEW'): string {
    const name = `segmint_probe_${this.#drops.length}_${this.#suffix}`;
    this.#physical.set(logical, name);
    this.#drops.unshift(`DROP ${kind} IF EXISTS ${name}`);
    return name;
  }
}
