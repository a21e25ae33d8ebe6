// Saying what is saved, what is waiting, and what was refused. All of it follows from the outbox.
import { byId, element, setText } from "../dom.js";
import { textOf } from "./labels.js";

const MOST_QUOTED = 120;

function quoted(label) {
  const letters = [...textOf(label)];
  if (!letters.length) return " with no text";
  return `: \u2068${letters.slice(0, MOST_QUOTED).join("")}${letters.length > MOST_QUOTED ? "…" : ""}\u2069`;
}

function described({ file, action, text }) {
  if (action === "skip") return `Skipped ${file}`;
  if (action === "unreadable") return `Marked ${file} as unreadable`;
  if (action === "label") return `Saved ${file}${quoted(text)}`;
  return text === null ? `Took back ${file}, which has no label now` : `Restored ${file}${quoted(text)}`;
}

function waitingFor(decisions, trouble) {
  if (!decisions.length) return "";
  const files = [...new Set(decisions.map((decision) => decision.file))].join(" and ");
  if (!trouble) return `Saving ${files}…`;
  // The server may have saved it, and only its answer be lost.
  return `Waiting for the server to confirm ${files}. ${trouble} Your work is kept in this browser, and is sent by itself.`;
}

export function showSaving(outbox, open) {
  function show() {
    const last = outbox.answers.get("last");
    setText(byId("message"), last ? described(last) : "");
    byId("message").dataset.decision = last?.id ?? "";
    setText(byId("saving"), waitingFor(outbox.decisions(), outbox.trouble));
    byId("saving").className = outbox.trouble ? "bad" : "faint";
    const items = outbox.refusals.names().map((file) => {
      const reopen = element("button", { textContent: "Open it", onclick: () => open(file) });
      const dismiss = element("button", { textContent: "Dismiss" });
      dismiss.onclick = () => {
        outbox.refusals.set(file, null);
        show();
      };
      return element("li", {}, `Not saved: ${file}. ${outbox.refusals.get(file)?.message} `, reopen, " ", dismiss);
    });
    if (items.map((item) => item.textContent).join("") !== byId("refusals").textContent) byId("refusals").replaceChildren(...items);
  }

  outbox.addEventListener("change", show);
  show();
}
