// Fetching an image with its suggestion, and having the next one ready.
import { Refusal } from "./server.js";

// More than the shown one and the prepared one, since some are fetched and then not wanted.
const KEPT_PICTURES = 8;

export class Supply {
  #addresses = [];
  #ahead = null;

  constructor(server, outbox, progress, tab) {
    Object.assign(this, { server, outbox, progress, tab });
  }

  // The offer is null if none is left, and a picture may be missing.
  async #fetch(file, besides, onTrouble, isWanted) {
    // Before that, the server would answer with labels that are about to change.
    await this.outbox.emptied();
    const answer = await this.server.persist("crop", { query: { tab: this.tab, file, besides } }, onTrouble, isWanted);
    if (!answer) return null;
    this.progress.show(answer.progress);
    if (!answer.crop) return { offer: null };
    const request = { query: { file: answer.crop.file }, read: (response) => this.#pictureIn(response) };
    try {
      return { offer: answer.crop, picture: await this.server.persist("image", request, onTrouble, isWanted) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { offer: answer.crop, picture: null, failure: error.message };
    }
  }

  prepare(file, besides) {
    const ahead = { file, ready: null, onTrouble: () => {}, isWanted: () => this.#ahead === ahead };
    this.#ahead = ahead;
    const fetching = this.#fetch(file, besides, (message) => ahead.onTrouble(message), () => ahead.isWanted());
    ahead.done = fetching.then((fetched) => (ahead.ready = fetched), () => null);
  }

  // What was prepared may be outdated by a decision that is out of turn.
  forget() {
    this.#ahead = null;
  }

  // At once if it has been prepared, and otherwise as a promise. `file` is null for whichever is next.
  take(file, onTrouble, isWanted) {
    const ahead = this.#ahead?.file === file ? this.#ahead : null;
    this.#ahead = null;
    if (ahead?.ready?.offer) return ahead.ready;
    if (!ahead) return this.#fetch(file, null, onTrouble, isWanted);
    Object.assign(ahead, { onTrouble, isWanted });
    return ahead.done.then((fetched) => (fetched?.offer ? fetched : this.#fetch(file, null, onTrouble, isWanted)));
  }

  async #pictureIn(response) {
    const blob = await response.blob();
    // Firefox may pass on an answer that was cut off, and would show half a picture.
    if (blob.size < Number(response.headers.get("content-length"))) throw new Error("The picture was cut off.");
    const picture = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
    this.#addresses.push(picture.src);
    if (this.#addresses.length > KEPT_PICTURES) URL.revokeObjectURL(this.#addresses.shift());
    await picture.decode().catch(() => {
      throw Object.assign(new Error("This browser cannot show the picture."), { status: 422 });
    });
    return picture;
  }
}
