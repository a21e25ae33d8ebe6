// The list of files with their readings: its queue, its counts, and saving all of it.
import { byId, element, setText } from "./dom.js";
import { needsCheck, note } from "./readings.js";

const COLUMNS = ["file", "page", "text", "confidence", "error"];

export function download(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const button = (textContent, onclick) => element("button", { type: "button", textContent, onclick });

// Text that a spreadsheet would run as a formula gets a leading apostrophe.
const cell = (value = "") => (typeof value === "string" ? `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"` : value);

// The byte order mark is how a spreadsheet learns that the file is UTF-8.
function asCsv(readings) {
  const rows = readings.flatMap((reading) => (reading.regions?.length ? reading.regions : [{}]).map((region) => ({ ...reading, ...region })));
  return ["\ufeff", ...[COLUMNS, ...rows.map((row) => COLUMNS.map((key) => cell(row[key])))].map((cells) => `${cells.join(",")}\r\n`)];
}

function asText(readings) {
  return readings.map(({ file, page, text, error }) => `${file}${page ? `, page ${page}` : ""}\n${text ?? `Not read: ${error}`}\n\n`);
}

const asJsonLines = (readings) => readings.map(({ preview, ...fields }) => `${JSON.stringify(fields)}\n`);

// `read` takes an entry, which has a `file` and its `name`. It gives the `readings`, and the `nodes` that show them.
export class Results {
  #read;
  #idle;
  #entries = [];
  #waiting = [];

  constructor(read, atOnce) {
    [this.#read, this.#idle] = [read, atOnce];
    for (const [label, suffix, parts] of [["CSV", "csv", asCsv], ["JSON lines", "jsonl", asJsonLines], ["TXT", "txt", asText]]) {
      byId("saving").append(button(label, () => download(new Blob(parts(this.#readings())), `readings.${suffix}`)));
    }
  }

  // The newest batch is on top, and each batch is in its own order.
  add(batch) {
    for (const entry of batch) entry.row = element("section", { className: "result", tabIndex: -1 });
    byId("results").prepend(...batch.map(({ row }) => row));
    this.#entries = [...batch, ...this.#entries];
    byId("all").hidden = false;
    this.queue(...batch);
  }

  queue(...entries) {
    for (const entry of entries) this.#show(entry, null, note("faint", "Waiting…"));
    this.#waiting.push(...entries);
    while (this.#idle && this.#waiting.length) this.#work();
    this.#count();
  }

  async #work() {
    this.#idle -= 1;
    for (let entry; (entry = this.#waiting.shift()); ) {
      this.#show(entry, null, note("faint", "Reading…"));
      try {
        const { readings, nodes } = await this.#read(entry);
        this.#show(entry, readings, ...nodes);
      } catch ({ message, remedy }) {
        const again = remedy ?? button("Try again", () => this.queue(entry));
        this.#show(entry, [{ error: message }], element("p", {}, note("bad", message), " ", again));
      }
      this.#count();
    }
    this.#idle += 1;
  }

  #show(entry, readings, ...nodes) {
    entry.readings = readings;
    // A button that is replaced would take the keyboard's place with it.
    if (entry.row.contains(document.activeElement)) entry.row.focus({ preventScroll: true });
    entry.row.replaceChildren(element("h2", {}, entry.name), ...nodes);
  }

  // A file that is still to come is named too, so that a saved list never passes for complete.
  #readings() {
    const unread = [{ error: "It had not been read yet." }];
    return this.#entries.flatMap(({ name, readings }) => (readings ?? unread).map((reading) => ({ file: name, ...reading })));
  }

  #count() {
    const done = this.#entries.filter(({ readings }) => readings);
    const failed = done.filter(({ readings }) => readings.some(({ error }) => error));
    const doubted = done.filter(({ readings }) => readings.some((reading) => !reading.error && needsCheck(reading)));
    const counts = [`${done.length} of ${this.#entries.length} done`, `${doubted.length} to check`];
    setText(byId("counts"), [...counts, ...(failed.length ? [`${failed.length} failed`] : [])].join(", "));
  }
}
