import { byId, call, percent, send } from "./api.js";

const notes = { forced: ", forced by the constraint", unmet: ", and no text fits the constraint" };

const element = (name, properties) => Object.assign(document.createElement(name), properties);

function shape(name, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}

// The browser turns the picture by its EXIF rotation, as the regions' points are.
async function showRegions(row, picture, answer, name) {
  const list = element("ol", { className: "regions" });
  for (const region of answer.regions) {
    const note = `${percent(region.confidence)} sure${notes[region.constraint] ?? ""}`;
    const item = element("li");
    item.append(element("bdi", { className: "text", textContent: region.text }), " ", element("span", { className: "faint", textContent: note }));
    list.append(item);
  }
  row.append(list, element("span", { className: "faint", textContent: answer.regions.length ? name : `No text was found in ${name}` }));
  try {
    await picture.decode();
  } catch {
    return;
  }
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

async function read(file) {
  const picture = element("img", { src: URL.createObjectURL(file), alt: "" });
  picture.decode().catch(() => picture.remove()).finally(() => URL.revokeObjectURL(picture.src));
  const row = element("div", { className: "result" });
  const waiting = element("span", { className: "faint", textContent: `Reading ${file.name}…` });
  row.append(picture, waiting);
  byId("results").prepend(row);
  const pattern = byId("pattern").value;
  try {
    const query = new URLSearchParams({ whole: byId("whole").checked || file.type === "application/pdf", ...(pattern && { pattern }) });
    const answer = await call(`read?${query}`, { method: "POST", body: file }).finally(() => waiting.remove());
    if (Array.isArray(answer)) {
      showPages(row, answer, file.name);
      offerFiles(row, file, query, false);
    } else if (answer.regions) {
      await showRegions(row, picture, answer, file.name);
      if (answer.regions.length) offerFiles(row, file, query, true);
    } else {
      const note = `${percent(answer.confidence)} sure${notes[answer.constraint] ?? ""} · ${file.name}`;
      row.append(element("bdi", { className: "text", textContent: answer.text }), element("span", { className: "faint", textContent: note }));
    }
    if (answer.hint) row.append(element("span", { className: "bad", textContent: `Note: ${answer.hint}` }));
  } catch (error) {
    row.append(element("span", { className: "bad", textContent: `${file.name}: ${error.message}` }));
  }
}

const readAll = (files) => [...files].forEach(read);

byId("files").addEventListener("change", (event) => {
  readAll(event.target.files);
  event.target.value = "";
});
document.addEventListener("paste", (event) => readAll(event.clipboardData.files));
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") readAll(event.dataTransfer.files);
  });
}
byId("example").textContent = `curl --data-binary @image.jpg ${new URL("read", location.href)}`;
const facts = await call("info");
byId("whole").checked = facts.whole ?? facts.locator !== null;
byId("model").textContent = `${facts.file}, ${facts.alphabet.length} ${facts.output === "class" ? "classes" : "characters"}`;
