// Marking the characters in which a text differs from another.
import { element } from "../dom.js";

// Beyond so many pairs of characters, all between the shared start and the shared end is marked.
const MOST_PAIRS = 1_000_000;

// A letter keeps its accents.
const lettersOf = (text) => Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);

// For each of `own`, whether it is in a longest common subsequence.
function sharedIn(own, other) {
  let start = 0;
  let end = 0;
  const shortest = Math.min(own.length, other.length);
  while (start < shortest && own[start] === other[start]) start++;
  while (start + end < shortest && own.at(-1 - end) === other.at(-1 - end)) end++;
  const shared = own.map((_, at) => at < start || at >= own.length - end);
  const [ours, theirs] = [own, other].map((letters) => letters.slice(start, letters.length - end));
  if (ours.length * theirs.length > MOST_PAIRS) return shared;
  const longest = Array.from({ length: ours.length + 1 }, () => new Uint16Array(theirs.length + 1));
  for (let row = ours.length - 1; row >= 0; row--) {
    for (let column = theirs.length - 1; column >= 0; column--) {
      if (ours[row] === theirs[column]) longest[row][column] = longest[row + 1][column + 1] + 1;
      else longest[row][column] = Math.max(longest[row + 1][column], longest[row][column + 1]);
    }
  }
  for (let row = 0, column = 0; row < ours.length && column < theirs.length; ) {
    if (ours[row] === theirs[column]) {
      shared[start + row++] = true;
      column++;
    } else if (longest[row + 1][column] >= longest[row][column + 1]) row++;
    else column++;
  }
  return shared;
}

export function marked(text, other) {
  if (!text) return element("i", { textContent: "nothing" });
  const letters = lettersOf(text);
  const shared = sharedIn(letters, lettersOf(other));
  const made = element("bdi", { className: "text" });
  letters.forEach((letter, at) => {
    if (shared[at]) made.append(letter);
    else if (at && !shared[at - 1]) made.lastChild.append(letter);
    else made.append(element("mark", {}, letter));
  });
  return made;
}
