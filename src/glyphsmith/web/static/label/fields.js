// Fields for a text. They wrap, since nobody should confirm a text whose end is out of sight.

const SURE = 0.9;

export function grow(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
}

export function wraps(field) {
  const { lineHeight, paddingTop, paddingBottom } = getComputedStyle(field);
  return field.scrollHeight - parseFloat(paddingTop) - parseFloat(paddingBottom) > 1.5 * parseFloat(lineHeight);
}

// Typing replaces a suggestion that the model doubts, and goes on after any other.
export function enter(field, confidence = null) {
  field.focus({ preventScroll: true });
  const isDoubtful = confidence !== null && confidence < SURE;
  field.setSelectionRange(isDoubtful ? 0 : field.value.length, field.value.length);
}
