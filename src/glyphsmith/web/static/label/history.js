// The decisions that this tab can undo. The oldest give way, so that the browser's storage never fills with them.
const MOST_DECISIONS = 100;
const MOST_CHARACTERS = 1_000_000;

export class History {
  constructor(store) {
    this.store = store;
  }

  entries() {
    return this.store.get("history") ?? [];
  }

  // The decision has been taken already, so this must not fail.
  keep(entries) {
    let size = 0;
    const isOver = (entry) => (size += JSON.stringify(entry).length) > MOST_CHARACTERS;
    const kept = entries.slice(Math.max(entries.slice(0, -1).findLastIndex(isOver) + 1, entries.length - MOST_DECISIONS));
    for (; kept.length; kept.shift()) {
      try {
        return this.store.set("history", kept);
      } catch (error) {
        if (error.name !== "QuotaExceededError") throw error;
      }
    }
    this.store.set("history", null);
  }
}
