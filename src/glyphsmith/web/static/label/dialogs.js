// Opening a dialog, and asking in one before work is removed.
import { byId, setText } from "../dom.js";

export function showDialog(id) {
  // Chromium would give the field its focus back, but not its cursor.
  document.activeElement?.blur();
  byId(id).showModal();
}

// The answer that has the focus, and Escape, leave all as it is.
export function ask(question, answer, act) {
  setText(byId("question"), question);
  setText(byId("confirm"), answer);
  byId("confirm").onclick = () => {
    byId("asking").close();
    act();
  };
  showDialog("asking");
}
