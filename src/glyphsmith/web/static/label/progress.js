// The counts, the background model's state, and the final model.
import { byId, setText } from "../dom.js";

const PAUSE = 2000;
const TIMEOUT = 5000;

const number = (value) => value.toLocaleString("en");

export class Progress {
  latest = null;
  // Why training did not start. It stands beside the button, since the next image would clear the notice.
  refusal = "";

  constructor(server, outbox) {
    Object.assign(this, { server, outbox });
    outbox.addEventListener("change", () => {
      if (outbox.decisions().length) this.refusal = "";
      else this.ask();
    });
    byId("final").hidden = !server.folder.can_train;
    byId("train").addEventListener("click", async () => {
      this.refusal = "";
      try {
        await outbox.emptied();
        this.show(await server.once("train", { body: {} }));
      } catch (error) {
        this.refusal = error.message;
        this.#tell(this.refusal, true);
      }
    });
    this.#poll();
  }

  async ask() {
    if (this.isAsking) return void (this.isStale = true);
    this.isAsking = true;
    do {
      this.isStale = false;
      try {
        this.show(await this.server.once("progress", { timeout: TIMEOUT }));
      } catch (error) {
        setText(byId("status"), this.outbox.trouble ? "" : error.message);
      }
    } while (this.isStale);
    this.isAsking = false;
  }

  show(progress) {
    // Answers can overtake each other, though not by as much as a clock can be set back.
    const age = (this.latest?.moment ?? 0) - progress.moment;
    if (age > 0 && age < 60) return;
    // The server was started again for other work. While a decision waits, the browser would ask before it reloads.
    if (progress.review !== this.server.folder.review) return void (this.outbox.trouble || location.reload());
    this.latest = progress;
    const { total, labelled, skipped, unreadable, right, suggested } = progress;
    const counts = [`${number(labelled)} of ${number(total)} ${progress.review ? "reviewed" : "labelled"}`];
    if (skipped) counts.push(`${number(skipped)} skipped`);
    if (unreadable) counts.push(`${number(unreadable)} unreadable`);
    setText(byId("counts"), counts.join(" · "));
    setText(byId("hits"), suggested > 1 && !progress.review ? `${right} of the last ${suggested} suggestions were right.` : "");
    Object.assign(byId("bar"), { max: total || 1, value: labelled + unreadable });
    setText(byId("status"), progress.status);
    this.#showEnd(progress);
    this.#showTraining(progress.training);
  }

  #showEnd({ skipped, left, has_label_file }) {
    const { labels, whole } = this.server.folder;
    let text = "Nothing is left to do.";
    if (has_label_file) text += ` The labels are in ${labels}, which glyphsmith train${whole ? " --whole" : ""} reads as it is.`;
    if (skipped) text = `You have been through all the images, and ${number(skipped)} of them ${skipped === 1 ? "is" : "are"} skipped.`;
    if (left) text = `${number(left)} more to do. Press Enter, or Accept, to go on.`;
    setText(byId("done-text"), text);
    byId("revisit").hidden = !skipped;
  }

  #showTraining({ state, message, share }) {
    byId("train").disabled = state === "running";
    byId("report").hidden = state !== "done";
    byId("training-bar").hidden = state !== "running";
    if (share === null) byId("training-bar").removeAttribute("value");
    else byId("training-bar").value = share;
    if (state === "running") this.refusal = "";
    if (this.refusal) this.#tell(this.refusal, true);
    else this.#tell(message, state === "failed");
  }

  #tell(message, isBad) {
    byId("training").className = isBad ? "bad" : "";
    setText(byId("training"), message);
  }

  async #poll() {
    if (!document.hidden) await this.ask();
    setTimeout(() => this.#poll(), PAUSE);
  }
}
