// The list of all images, from which any can be opened.
import { byId, element, setText } from "../dom.js";

const STATES = { left: "to do", labelled: "labelled", skipped: "skipped", unreadable: "unreadable" };
const THUMBNAIL = 240;
const TYPING_PAUSE = 150;

export class ImageList {
  #turn = 0;

  constructor(server, outbox, open) {
    Object.assign(this, { server, outbox, open });
    byId("state").addEventListener("change", () => this.#fetch(0));
    byId("more").addEventListener("click", () => this.#fetch(byId("images").children.length));
    byId("search").addEventListener("input", () => {
      clearTimeout(this.pause);
      this.pause = setTimeout(() => this.#fetch(0), TYPING_PAUSE);
    });
  }

  show() {
    byId("images").replaceChildren();
    byId("all").showModal();
    byId("search").select();
    this.#fetch(0);
  }

  async #fetch(start) {
    const turn = ++this.#turn;
    const isWanted = () => turn === this.#turn && byId("all").open;
    const say = (message) => setText(byId("found"), message);
    say("Waiting for the server…");
    byId("more").hidden = true;
    await this.outbox.emptied();
    const query = { state: byId("state").value || null, search: byId("search").value, start };
    const answer = await this.server.persist("images", { query }, say, isWanted).catch((error) => say(error.message));
    if (!answer || !isWanted()) return;
    if (!start) byId("images").replaceChildren();
    byId("images").append(...answer.images.map((image) => this.#item(image)));
    byId("more").hidden = byId("images").children.length >= answer.total;
    say(`${answer.total.toLocaleString("en")} ${answer.total === 1 ? "image" : "images"}`);
  }

  #item({ file, state, text }) {
    const picture = element("img", { loading: "lazy", alt: "" });
    picture.src = this.server.address("image", { file, side: THUMBNAIL });
    const draft = this.outbox.drafts.get(file) === null ? "" : " · has changes that are not saved";
    const about = element("span", { className: "faint", textContent: `${file} · ${STATES[state]}${draft}` });
    const label = text === "" ? element("i", {}, "no text") : element("bdi", { className: "text" }, text ?? "");
    const button = element("button", {}, picture, label, about);
    button.addEventListener("click", () => {
      byId("all").close();
      this.open(file);
    });
    return element("li", {}, button);
  }
}
