import type { Ids, TagState } from '../ids.js';
import { toTag } from '../limits.js';
import type { TagStore } from '../reshard/index.js';
import type { Store } from '../store/store.js';

/**
 * What a reshard's router asks of `Ids`. It draws none, and so does not join the store as a node: a killed node would
 * hold up every later advance.
 */
export function countersOf(store: Store): Ids {
  return { storeId: async () => store.id, getTag: (tag): Promise<TagState> => store.tags.get(toTag(tag)) } as Ids;
}

export function tagStoreOf(store: Store): TagStore {
  return {
    id: store.id,
    find: async (name) => (await store.tags.list([toTag(name)]))[0],
    async raise(name, floor) {
      const tag = toTag(name);
      if ((await store.tags.list([tag])).length === 0) await store.tags.put(tag, {});
      await store.tags.raiseFloor(tag, floor);
      return (await store.tags.get(tag)).counter;
    },
  };
}
