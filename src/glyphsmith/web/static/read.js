import { call, send } from "./api.js";
import { byId, element, percent, setText, shape } from "./dom.js";

const notes = { forced: ", forced by the constraint", unmet: ", and no text fits the constraint" };

// Others wait their turn, so that a large folder does not fill the server's queue.
const AT_ONCE = 4;
const MOST_FILES = 1000;
const READABLE = /\.(png|jpe?g|jfif|webp|tiff?|bmp|gif|p[bgpn]m|jp2|avif|hei[cf]|hif|pdf)$/i;

const say = (message) => setText(byId("dropped"), message);

// A browser cannot show every format that the server reads.
async function pictureOf(file) {
  const decoded = async (blob) => {
    const picture = element("img", { src: URL.createObjectURL(blob), alt: "" });
    await picture.decode().finally(() => URL.revokeObjectURL(picture.src));
    return picture;
  };
  const converted = async () => decoded(await (await send("picture", { method: "POST", body: file })).blob());
  if (file.type === "application/pdf") return null;
  return decoded(file).catch(converted).catch(() => null);
}

// The browser turns the picture by its EXIF rotation, as the regions' points are.
function showRegions(row, picture, answer, name) {
  const list = element("ol", { className: "regions" });
  for (const region of answer.regions) {
    const note = `${percent(region.confidence)} sure${notes[region.constraint] ?? ""}`;
    const item = element("li");
    item.append(element("bdi", { className: "text", textContent: region.text }), " ", element("span", { className: "faint", textContent: note }));
    list.append(item);
  }
  row.append(list, element("span", { className: "faint", textContent: answer.regions.length ? name : `No text was found in ${name}` }));
  if (!picture) return;
  const boxes = shape("svg", { viewBox: `0 0 ${picture.naturalWidth} ${picture.naturalHeight}`, "aria-hidden": "true" });
  boxes.append(...answer.regions.map((region) => shape("polygon", { points: region.points.join(" ") })));
  const frame = element("div", { className: "whole" });
  picture.replaceWith(frame);
  frame.append(picture, boxes);
}

// The page's own request, so that it carries the token and a failure is shown.
function saveButton(row, file, query, format, suffix, label) {
  const button = element("button", { type: "button", textContent: label });
  button.addEventListener("click", async () => {
    button.disabled = true;
    try {
      const body = new FormData();
      body.append("image", file);
      const response = await send(`read?${query}&to=${format}`, { method: "POST", body });
      const link = element("a", { href: URL.createObjectURL(await response.blob()), download: file.name.replace(/\.\w+$/, "") + suffix });
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    } catch (error) {
      row.append(element("span", { className: "bad", textContent: `${file.name}: ${error.message}` }));
    }
    button.disabled = false;
  });
  return button;
}

function offerFiles(row, file, query, hasOnePage) {
  const formats = [["text", ".txt", "Text"], ["pdf", "-searchable.pdf", "Searchable PDF"], ["hocr", ".hocr", "hOCR"]];
  if (hasOnePage) formats.push(["alto", ".xml", "ALTO"], ["page", ".xml", "PAGE"]);
  const offers = element("div", { className: "formats", textContent: "Save as " });
  offers.append(...formats.map((format) => saveButton(row, file, query, ...format)));
  row.append(offers);
}

function showPages(row, pages, name) {
  for (const page of pages) {
    row.append(element("span", { className: "faint", textContent: `${name}, page ${page.page}` }));
    row.append(element("div", { className: page.error ? "bad" : "page", dir: "auto", textContent: page.error ?? page.text }));
  }
}

async function read(file, row, { pattern, whole }) {
  const waiting = row.firstChild;
  waiting.textContent = `Reading ${file.name}…`;
  const picture = await pictureOf(file);
  if (picture) row.prepend(picture);
  try {
    const query = new URLSearchParams({ whole: whole || file.type === "application/pdf", ...(pattern && { pattern }) });
    const answer = await call(`read?${query}`, { method: "POST", body: file }).finally(() => waiting.remove());
    if (Array.isArray(answer)) {
      showPages(row, answer, file.name);
      offerFiles(row, file, query, false);
    } else if (answer.regions) {
      showRegions(row, picture, answer, file.name);
      if (answer.regions.length) offerFiles(row, file, query, true);
    } else {
      const note = `${percent(answer.confidence)} sure${notes[answer.constraint] ?? ""} · ${file.name}`;
      const text = answer.text.trim() ? element("bdi", { className: "text" }, answer.text) : element("i", {}, "No text");
      row.append(text, element("span", { className: "faint", textContent: note }));
    }
    if (answer.hint) row.append(element("span", { className: "bad", textContent: `Note: ${answer.hint}` }));
  } catch (error) {
    row.append(element("span", { className: "bad", textContent: `${file.name}: ${error.message}` }));
  }
}

// The newest batch is on top, and each batch is in its own order.
function readAll(files) {
  const options = { pattern: byId("pattern").value, whole: byId("whole").checked };
  const jobs = [...files].map((file) => [file, element("div", { className: "result" }, element("span", { className: "faint" }, `${file.name} is waiting…`))]);
  byId("results").prepend(...jobs.map(([, row]) => row));
  const work = async () => {
    while (jobs.length) await read(...jobs.shift(), options);
  };
  for (let worker = 0; worker < AT_ONCE; worker++) work();
}

// In the order of their names, and no more than one past the limit.
async function collect(entry, files) {
  if (entry.isFile) return files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
  const [reader, inner] = [entry.createReader(), []];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) inner.push(...some);
  for (const own of inner.sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }))) {
    const isWanted = !own.name.startsWith(".") && (own.isDirectory || READABLE.test(own.name));
    if (isWanted && files.length <= MOST_FILES) await collect(own, files);
  }
}

async function readDropped({ items }) {
  // These can be had only while the event lasts.
  const dropped = [...items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  if (!dropped.length) return say("That is a link or a text, and this page fetches nothing. Save the image, or copy it and paste it here.");
  const files = [];
  try {
    for (const [entry, file] of dropped) {
      if (entry?.isDirectory) await collect(entry, files);
      else files.push(file);
    }
  } catch (error) {
    return say(`The folder cannot be opened: ${error.message} Choose its files instead.`);
  }
  if (!files.length) return say("That folder has no images or PDFs.");
  if (files.length > MOST_FILES) return say(`That is over ${MOST_FILES} files. Read so many with glyphsmith read.`);
  say("");
  readAll(files);
}

byId("files").addEventListener("change", (event) => {
  readAll(event.target.files);
  event.target.value = "";
});
document.addEventListener("paste", (event) => readAll(event.clipboardData.files));
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") readDropped(event.dataTransfer);
  });
}
const [facts, { token }] = await Promise.all([call("info"), call("token")]);
const authorization = token ? ` -H "Authorization: Bearer ${token}"` : "";
byId("example").textContent = `curl${authorization} --data-binary @image.jpg ${new URL("read", location.href)}`;
byId("whole").checked = facts.whole ?? facts.locator !== null;
byId("model").textContent = `${facts.file}, ${facts.alphabet.length} ${facts.output === "class" ? "classes" : "characters"}`;
