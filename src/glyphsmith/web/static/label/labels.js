// A label is a crop's text, or a whole image's list of regions.
export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export function textOf(label) {
  if (typeof label === "string") return label;
  return label.map((region) => region.text).filter(Boolean).join(" / ");
}

// As the server stores it. A text that is already in the file keeps the spaces at its ends.
export const tidied = (text, stored) => (stored.includes(text) ? text : text.trim().normalize("NFC"));
