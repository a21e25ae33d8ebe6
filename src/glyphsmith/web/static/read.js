import { byId, call, percent } from "./api.js";

const notes = { forced: ", forced by the constraint", unmet: ", and no text fits the constraint" };

const element = (name, properties) => Object.assign(document.createElement(name), properties);

async function read(file) {
  const picture = element("img", { src: URL.createObjectURL(file), alt: "" });
  picture.decode().catch(() => picture.remove()).finally(() => URL.revokeObjectURL(picture.src));
  const row = element("div", { className: "result" });
  row.append(picture);
  byId("results").prepend(row);
  const pattern = byId("pattern").value;
  try {
    const own = await call(`read?${new URLSearchParams(pattern ? { pattern } : {})}`, { method: "POST", body: file });
    const note = `${percent(own.confidence)} sure${notes[own.constraint] ?? ""} · ${file.name}`;
    row.append(element("bdi", { className: "text", textContent: own.text }), element("span", { className: "faint", textContent: note }));
    if (own.hint) row.append(element("span", { className: "bad", textContent: `Note: ${own.hint}` }));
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
byId("example").textContent = `curl --data-binary @crop.jpg ${new URL("read", location.href)}`;
const facts = await call("info");
byId("model").textContent = `${facts.file}, ${facts.alphabet.length} ${facts.output === "class" ? "classes" : "characters"}`;
