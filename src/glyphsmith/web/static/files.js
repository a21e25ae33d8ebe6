// Files that are chosen, dropped or pasted, each with its path in its folder. The exported site uses this too.
import { byId, setText } from "./dom.js";

const MOST_FILES = 1000;
const READABLE = /\.(png|jpe?g|jfif|webp|tiff?|bmp|gif|p[bgpn]m|jp2|avif|hei[cf]|hif|pdf)$/i;
const HIDDEN = /(^|\/)\./;

const say = (message) => setText(byId("dropped"), message);
const named = (file) => ({ file, name: file.webkitRelativePath || file.name });
const byName = (one, other) => one.name.localeCompare(other.name, "en", { numeric: true });

// No more than one past the limit.
async function collect(entry, name, files) {
  if (entry.isFile) return files.push({ file: await new Promise((resolve, reject) => entry.file(resolve, reject)), name });
  const [reader, inner] = [entry.createReader(), []];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) inner.push(...some);
  for (const own of inner.sort(byName)) {
    const isWanted = !HIDDEN.test(own.name) && (own.isDirectory || READABLE.test(own.name));
    if (isWanted && files.length <= MOST_FILES) await collect(own, `${name}/${own.name}`, files);
  }
}

export function onFiles(read) {
  function take(files) {
    if (!files.length) return say("That folder has no images or PDFs.");
    if (files.length > MOST_FILES) return say(`That is over ${MOST_FILES} files. Give fewer at a time.`);
    say("");
    read(files);
  }

  async function takeDropped({ items }) {
    // These can be had only while the event lasts.
    const dropped = [...items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    if (!dropped.length) return say("That is a link or a text, and this page fetches nothing. Save the image, or copy it and paste it here.");
    const files = [];
    try {
      for (const [entry, file] of dropped) {
        if (entry?.isDirectory) await collect(entry, entry.name, files);
        else files.push(named(file));
      }
    } catch (error) {
      return say(`The folder cannot be opened: ${error.message} Choose its files instead.`);
    }
    take(files);
  }

  for (const input of [byId("files"), byId("folder")]) {
    input.addEventListener("change", () => {
      const files = [...input.files].map(named);
      const isWanted = ({ name }) => READABLE.test(name) && !HIDDEN.test(name.replace(/^[^/]*/, ""));
      if (files.length) take(input.id === "folder" ? files.filter(isWanted).sort(byName) : files);
      input.value = "";
    });
  }
  document.addEventListener("paste", ({ clipboardData: { files } }) => files.length && take([...files].map(named)));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      event.preventDefault();
      byId("drop").classList.toggle("over", kind === "dragover");
      if (kind === "drop") takeDropped(event.dataTransfer);
    });
  }
}
