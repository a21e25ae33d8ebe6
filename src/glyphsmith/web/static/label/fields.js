// Fields for a text. They wrap, since nobody should confirm a text whose end is out of sight.

// Of a whole text, and of each of its characters. A long line may be unsure and yet nearly right.
const HOPELESS = 0.001;
const DOUBTFUL = 0.8;

export function grow(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
}

// Typing replaces a suggestion that is most likely wrong, and goes on after any other.
export function enter(field, confidence = null) {
  field.focus({ preventScroll: true });
  const isDoubtful = confidence !== null && confidence < Math.max(HOPELESS, DOUBTFUL ** field.value.length);
  field.setSelectionRange(isDoubtful ? 0 : field.value.length, field.value.length);
}
