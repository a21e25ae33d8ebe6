// The geometry of a box, which is a list of points that runs clockwise from its text's top left.

// To a tenth of a pixel, as the model gives them.
const rounded = (points) => points.map((point) => point.map((value) => Math.round(10 * value) / 10));

// A turned rectangle round the points: its centre, its length along the text, its height and its angle.
export function frameOf(points) {
  const [first, second, third, fourth] = points;
  let angle = 0;
  if (points.length === 4) angle = Math.atan2(second[1] + third[1] - first[1] - fourth[1], second[0] + third[0] - first[0] - fourth[0]);
  const level = points.map((point) => toLocal({ x: 0, y: 0, angle }, point));
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
    const values = level.map((point) => point[axis]);
    return [Math.min(...values), Math.max(...values)];
  });
  const [x, y] = fromLocal({ x: 0, y: 0, angle }, [(left + right) / 2, (top + bottom) / 2]);
  return { x, y, length: right - left, height: bottom - top, angle };
}

// How far a point lies along the text and below it, from the frame's centre.
export function toLocal({ x, y, angle }, [pointX, pointY]) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return [(pointX - x) * cos + (pointY - y) * sin, (pointY - y) * cos - (pointX - x) * sin];
}

export function fromLocal({ x, y, angle }, [along, below]) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return [x + along * cos - below * sin, y + along * sin + below * cos];
}

// Which way each corner lies from the centre.
export const CORNERS = [[-1, -1], [1, -1], [1, 1], [-1, 1]];

export const cornersOf = (frame) =>
  rounded(CORNERS.map(([along, below]) => fromLocal(frame, [(along * frame.length) / 2, (below * frame.height) / 2])));

export const between = ([startX, startY], [endX, endY]) =>
  cornersOf({ x: (startX + endX) / 2, y: (startY + endY) / 2, length: Math.abs(endX - startX), height: Math.abs(endY - startY), angle: 0 });

export const moved = (points, right, down) => rounded(points.map(([x, y]) => [x + right, y + down]));

export function turnedTo(points, angle) {
  const frame = frameOf(points);
  return rounded(points.map((point) => fromLocal({ ...frame, angle }, toLocal(frame, point))));
}

// The same outline, whose text runs a quarter turn further clockwise.
export function quarterTurned(points) {
  const [first, ...rest] = points.length === 4 ? points : cornersOf(frameOf(points));
  return [...rest, first];
}

// With that corner at the point, and the opposite one where it was. Past that one, the text keeps its direction.
export function resized(points, corner, point) {
  const frame = frameOf(points);
  const [sides, signs, target] = [[frame.length, frame.height], CORNERS[corner], toLocal(frame, point)];
  const stretched = (value, axis) => {
    const fixed = (-signs[axis] * sides[axis]) / 2;
    return (fixed + target[axis]) / 2 + (value * Math.abs(target[axis] - fixed)) / Math.max(sides[axis], 0.1);
  };
  return rounded(points.map((own) => fromLocal(frame, toLocal(frame, own).map(stretched))));
}

// The parts before and after this share of its length.
export function split(points, share) {
  const frame = frameOf(points);
  return [[0, share], [share, 1]].map(([start, end]) => {
    const [x, y] = fromLocal(frame, [((start + end - 1) * frame.length) / 2, 0]);
    return cornersOf({ ...frame, x, y, length: (end - start) * frame.length });
  });
}

export function holdsCentreOf(points, other) {
  const [frame, { x, y }] = [frameOf(points), frameOf(other)];
  const [along, below] = toLocal(frame, [x, y]);
  return Math.abs(along) <= frame.length / 2 && Math.abs(below) <= frame.height / 2;
}
