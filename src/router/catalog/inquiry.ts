import { type Node, nodeAt, type Table } from './table.js';

/** What a thorough refresh is to look into. */
export interface Scope {
  /** The names whose definitions matter. By default, all. */
  readonly about?: readonly string[] | undefined;
  /** The tables that DDL changes, and with them the foreign keys that lead there. */
  readonly changing?: readonly string[] | undefined;
}

/** The definitions that one load of the layout reads again, though their records are the same. */
export class Inquiry {
  readonly #about: ReadonlySet<string> | undefined;
  readonly #changing: ReadonlySet<string>;
  readonly #isOfTableDdl: boolean;

  constructor(scopes: readonly Scope[]) {
    const namesIn = (list: keyof Scope): Set<string> =>
      new Set(scopes.flatMap((scope) => scope[list] ?? []).map(caseless));
    this.#about = scopes.every(({ about }) => about) ? namesIn('about') : undefined;
    this.#changing = namesIn('changing');
    this.#isOfTableDdl = scopes.every(({ changing }) => changing);
  }

  isAbout(name: string): boolean {
    return this.#about?.has(caseless(name)) ?? true;
  }

  /** Whether to look for the source's real views over listed tables. DDL on tables can only rename one that is `known`. */
  doubtsViews(known: Iterable<string>): boolean {
    return !this.#isOfTableDdl || [...known].some((name) => this.isAbout(name));
  }

  /** A view is always in doubt, since its columns follow those of its tables. */
  doubts(table: Table, layout: { ownerOf(node: Node): Table | undefined }): boolean {
    const { name, schema } = table;
    if (this.isAbout(name) || schema?.engine === null) return true;
    const { source } = nodeAt(table, 0);
    return (schema?.foreignKeys ?? []).some(({ parent }) =>
      this.#changing.has(caseless(layout.ownerOf({ source, table: parent })?.name ?? parent)),
    );
  }
}

/** Some servers ignore letter case in the names of tables. */
function caseless(name: string): string {
  return name.toLowerCase();
}
