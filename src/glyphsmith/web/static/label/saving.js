// Saying what is saved, what is waiting, and what was refused. All of it follows from the outbox.
import { byId, element, setText } from "../dom.js";

function waitingFor(decisions, trouble) {
  if (!decisions.length) return "";
  const files = [...new Set(decisions.map((decision) => decision.file))].join(" and ");
  if (!trouble) return `Saving ${files}…`;
  // The server may have saved it, and only its answer be lost.
  return `Waiting for the server to confirm ${files}. Your work is kept in this browser, and is sent by itself. ${trouble}`;
}

export function showSaving(outbox, open) {
  function show() {
    const last = outbox.answers.get("last");
    setText(byId("message"), last?.said ?? "");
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
