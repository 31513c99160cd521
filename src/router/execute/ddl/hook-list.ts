import { familyFollowsDdl } from '../family/family-follows-ddl.js';
import { keysFollowDdl } from '../keys/keys-follow-ddl.js';
import { idsFollowDdl } from '../ids/follow-ddl.js';
import type { DdlHook } from './hooks.js';

export const ddlHooks: readonly DdlHook[] = [
  { prepare: (change, context) => context.logical.prepare(change, context) },
  idsFollowDdl,
  familyFollowsDdl,
  keysFollowDdl,
];
