import type { Sources } from '../backend/sources.js';
import type { Catalog } from '../catalog/catalog.js';

/** The sources and their recorded layout, as one process sees them. */
export interface Cluster {
  readonly sources: Sources;
  readonly catalog: Catalog;
  warn(message: string): void;
}
