// Values by name, in the browser's own storage, which outlasts a reload and needs no server.
export class Store {
  constructor(storage, prefix) {
    this.storage = storage;
    this.prefix = `glyphsmith/${prefix}/`;
  }

  get(name) {
    return JSON.parse(this.storage.getItem(this.prefix + name));
  }

  // null removes it.
  set(name, value) {
    if (value === null) this.storage.removeItem(this.prefix + name);
    else this.storage.setItem(this.prefix + name, JSON.stringify(value));
  }

  names() {
    const keys = Object.keys(this.storage).filter((key) => key.startsWith(this.prefix));
    return keys.map((key) => key.slice(this.prefix.length)).sort();
  }
}

// `randomUUID` is missing on a plain HTTP address.
export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
