// A label is a crop's text, or a whole image's list of regions.
const MOST_QUOTED = 120;

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export function textOf(label) {
  if (typeof label === "string") return label;
  return label.map((region) => region.text).filter(Boolean).join(" / ");
}

export const hasBox = (region) => Boolean(region?.points?.length);

export const lacksText = (region) => hasBox(region) && !region.text && !region.ignore;

export const counted = (count, one, several) => `${count.toLocaleString("en")} ${count === 1 ? one : several}`;

// Short enough for a message.
export function quoted(label) {
  const letters = [...textOf(label)];
  return `\u2068${letters.slice(0, MOST_QUOTED).join("")}${letters.length > MOST_QUOTED ? "…" : ""}\u2069`;
}

// As the server stores it. A text that is already in the file keeps the spaces at its ends.
export const tidied = (text, stored) => (stored.includes(text) ? text : text.trim().normalize("NFC"));
