import type { LRUCache } from 'lru-cache';
import type { RowOptions } from '../backend/link.js';
import type { SessionSettings } from '../backend/session-settings.js';
import type { Sources } from '../backend/sources.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Planners } from '../route/planners.js';
import type { Names } from './names.js';
import type { Report, Row } from './reports/report.js';

/** What the parts of this folder work with, for one statement. */
export interface Context {
  readonly sources: Sources;
  readonly catalog: Catalog;
  readonly planners: Planners;
  readonly names: Names;
  readonly viewReports: LRUCache<string, Report>;
  readonly processList?: Viewer['processList'] | undefined;
}

/** What a report takes from the session that asks for it. */
export interface Viewer {
  readonly settings: SessionSettings;
  /** Those that it may see, as rows of `information_schema.PROCESSLIST`. */
  readonly processList: () => Row[];
}

/** What a statement takes from its session. */
export interface Caller {
  /** Their connections have the session's settings. */
  readonly sources: Sources;
  readonly options: RowOptions | undefined;
  /** The session's own, if it has a dialect, which the sources' connections lack. */
  readonly dialectMode?: string | undefined;
  /** As in MySQL, DDL first commits the open transaction. */
  commit(): Promise<void>;
}
