// The list of all images, from which any can be opened.
import { byId, element, setText } from "../dom.js";
import { showDialog } from "./dialogs.js";
import { counted } from "./labels.js";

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
    showDialog("image-list");
    byId("search").select();
    this.#fetch(0);
  }

  async #fetch(start) {
    const turn = ++this.#turn;
    const isWanted = () => turn === this.#turn && byId("image-list").open;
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
    say(counted(answer.total, "image", "images"));
  }

  #item({ file, state, text, boxes_without_text: lacking }) {
    const picture = element("img", { loading: "lazy", alt: "" });
    picture.src = this.server.address("image", { file, side: THUMBNAIL });
    const draft = this.outbox.drafts.of(file).length ? " · has changes that are not saved" : "";
    const boxes = lacking ? ` · ${counted(lacking, "box", "boxes")} without a text` : "";
    const about = element("span", { className: "faint", textContent: `${file} · ${STATES[state]}${boxes}${draft}` });
    const label = text === "" && !lacking ? element("i", {}, "no text") : element("bdi", { className: "text" }, text ?? "");
    const button = element("button", {}, picture, label, about);
    button.addEventListener("click", () => {
      byId("image-list").close();
      this.open(file);
    });
    return element("li", {}, button);
  }
}
