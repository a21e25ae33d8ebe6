// The service's page.
import { call, send } from "./api.js";
import { byId, element, setText } from "./dom.js";
import { onFiles } from "./files.js";
import { asSentence, note, shown } from "./readings.js";
import { Results, button, download } from "./results.js";

// Others wait their turn, so that a large folder does not fill the server's queue.
const AT_ONCE = 4;
const FORMATS = [["text", ".txt", "Text"], ["pdf", "-searchable.pdf", "Searchable PDF"], ["hocr", ".hocr", "hOCR"]];
const FOR_ONE_PAGE = [["alto", ".xml", "ALTO"], ["page", ".xml", "PAGE"], ["transkribus", ".xml", "PAGE for Transkribus"]];
const BY_STATUS = {
  401: "The server has a new token. Open the address that it printed in another tab, and then try again here.",
  503: "The server is busy. Try again in a moment.",
};
// A flag, an option of the query or a command: advice that cannot be followed here.
const FOR_PROGRAMS = /(?<!`[^`]*)--[a-z]|`(page|whole|to|crop|allow|lexicon)[=`]|`glyphsmith /;

const facts = call("info");
const results = new Results(read, AT_ONCE);

// The first sentence is the cause, and always stays.
function forThisPage(message) {
  const sentences = message.split(/(?<=\.) (?=[A-Z`])/).filter((sentence, place) => !place || !FOR_PROGRAMS.test(sentence));
  return asSentence(sentences.join(" "));
}

const worded = (error) => BY_STATUS[error.status] ?? forThisPage(error.message);

function offerOfWhole(entry, message) {
  if (entry.whole || !/(--|`)whole/.test(message)) return null;
  return button("Find the texts in it", () => results.queue(Object.assign(entry, { whole: true })));
}

// The page's own request, so that it carries the token and a failure is shown.
function offerOfFiles({ file }, query, formats) {
  const said = element("span", { role: "status" });
  const say = (className, textContent) => Object.assign(said, { className, textContent });
  async function save(format, suffix, label) {
    if (said.className === "faint") return;
    say("faint", `Making ${label}…`);
    try {
      const body = new FormData();
      body.append("image", file);
      const response = await send(`read?${query}&to=${format}`, { method: "POST", body });
      download(await response.blob(), file.name.replace(/\.\w+$/, "") + suffix);
      const unread = response.headers.get("glyphsmith-unread-pages");
      say("bad", unread ? `Saved without the text of these pages: ${unread}.` : "");
    } catch (error) {
      say("bad", worded(error));
    }
  }
  return element("div", { className: "formats" }, "Save as", ...formats.map((format) => button(format[2], () => save(...format))), said);
}

async function answerFor(entry, query) {
  const { limits } = await facts;
  const most = entry.whole !== false ? limits.bytes : limits.bytes_of_crops;
  if (entry.file.size > most) {
    const remedy = entry.file.size > limits.bytes ? "" : offerOfWhole(entry, "--whole");
    const message = `It has ${(entry.file.size / 1e6).toFixed(1)} MB, and ${entry.whole !== false ? "a file" : "a crop"} may have ${most / 1e6}. Split it, or make it smaller.`;
    throw Object.assign(new Error(message), { remedy });
  }
  try {
    return await call(`read?${query}&preview=true`, { method: "POST", body: entry.file });
  } catch (error) {
    entry.hasFailed = true;
    // Sending the same again cannot help with these.
    const remedy = [413, 415].includes(error.status) ? "" : null;
    throw Object.assign(new Error(worded(error)), { remedy: offerOfWhole(entry, error.message) ?? remedy });
  }
}

async function read(entry) {
  // A file that failed is tried again with the pattern as it is now, which may have been the cause.
  const pattern = entry.hasFailed ? byId("pattern").value : entry.pattern;
  const query = new URLSearchParams({ ...(entry.whole !== null && { whole: entry.whole }), ...(pattern && { pattern }) });
  const readings = [await answerFor(entry, query)].flat();
  const nodes = readings.map((reading) => {
    const remark = reading.error ?? reading.hint;
    return shown(reading, ...(remark ? [note("bad", forThisPage(remark)), " ", offerOfWhole(entry, remark) ?? ""] : []));
  });
  if (readings.some(({ text, regions }) => text && regions)) {
    nodes.unshift(offerOfFiles(entry, query, readings.length > 1 ? FORMATS : [...FORMATS, ...FOR_ONE_PAGE]));
  }
  return { readings, nodes };
}

onFiles((files) => {
  const { checked, indeterminate: isLeftToModel } = byId("whole");
  const [pattern, whole] = [byId("pattern").value, isLeftToModel ? null : checked];
  results.add(files.map((entry) => ({ ...entry, pattern, whole: /\.pdf$/i.test(entry.name) || whole })));
});
try {
  const [{ whole, general, locator: detector, file, alphabet, output }, { token }] = await Promise.all([facts, call("token")]);
  const authorization = token ? ` -H "Authorization: Bearer ${token}"` : "";
  byId("example").textContent = `curl${authorization} --data-binary @image.jpg ${new URL("read", location.href)}`;
  byId("whole").checked = whole ?? detector !== null;
  byId("whole").indeterminate = general && whole === undefined;
  byId("model").textContent = `${file}, ${alphabet.length} ${output === "class" ? "classes" : "characters"}`;
} catch (error) {
  setText(byId("dropped"), worded(error));
}
