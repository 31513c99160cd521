import type { Sources } from '../backend/sources.js';
import type { Layout } from '../catalog/layout.js';
import type { Recovery } from './recovery.js';
import type { SharedReads } from './shared-reads.js';
import type { Snapshots } from './snapshots.js';

/** What all of a router's transactions share. */
export interface Coordinator {
  readonly sources: Sources;
  readonly recovery: Recovery;
  readonly snapshots: Snapshots;
  readonly sharedReads: SharedReads;
  readonly catalog: { readonly layout: Layout };
  readonly crossSourceLockWaitSeconds: number;
}
