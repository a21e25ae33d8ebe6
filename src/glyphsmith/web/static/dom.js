export const byId = (id) => document.getElementById(id);

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export function setAttributes(target, attributes) {
  for (const [key, value] of Object.entries(attributes)) target.setAttribute(key, value);
  return target;
}

export const shape = (name, attributes) =>
  setAttributes(document.createElementNS("http://www.w3.org/2000/svg", name), attributes);

// Setting the same text again would have a screen reader repeat it, and drop a selection.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}
