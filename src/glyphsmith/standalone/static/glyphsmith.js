// Reads images with a standalone graph from Glyphsmith, in a page or a worker. glyphsmith.d.ts has the types.
import * as ort from "./onnxruntime.js";

ort.env.wasm.wasmPaths = { wasm: new URL("onnxruntime.wasm", import.meta.url).href };
// More threads would need headers that a plain file server does not send.
ort.env.wasm.numThreads = 1;

// A larger image is shrunk to this, which is the most that a phone's canvas and memory can be relied on for.
const MOST_PIXELS = 4096 * 4096;
// In the order of the graph's output.
export const REASONS = [
  "whole_image", "two_rows", "too_dark", "washed_out", "too_small", "blurred", "cut_off", "nothing_found", "not_text",
  "unusual_length", "missed_text", "constraint", "unknown_script", "unlike_training", "ambiguous",
];

export class Reader {
  #session;
  #turn = Promise.resolve();
  #canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  constructor(session) {
    this.#session = session;
  }

  static async load(model = new URL("model-standalone.onnx", import.meta.url)) {
    const source = model instanceof URL ? model.href : model;
    return new Reader(await ort.InferenceSession.create(source, { executionProviders: ["wasm"], logSeverityLevel: 3 }));
  }

  async read(image) {
    return (await this.readImage(image)).regions;
  }

  async readImage(image) {
    const isReady = image instanceof ImageData && image.width * image.height <= MOST_PIXELS;
    const [pixels, scale] = isReady ? [image, 1] : await this.#pixelsOf(image);
    const input = asTensor(pixels);
    // A session runs one image at a time.
    const result = this.#turn.then(() => this.#session.run({ image: input }));
    this.#turn = result.catch(() => {});
    const outputs = await result;
    const reasons = outputs.reasons && REASONS.filter((_, place) => outputs.reasons.data[place]);
    return { regions: regionsOf(outputs, scale), confidence: outputs.image_confidence?.data[0], reasons };
  }

  async close() {
    await this.#turn;
    await this.#session.release();
  }

  async #pixelsOf(image) {
    // Glyphsmith trains on the stored values too, and not on those of a colour profile.
    const bitmap = await createImageBitmap(image, { colorSpaceConversion: "none" });
    try {
      const scale = Math.min(1, Math.sqrt(MOST_PIXELS / (bitmap.width * bitmap.height)));
      const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.floor(scale * side)));
      Object.assign(this.#canvas.canvas, { width, height });
      this.#canvas.imageSmoothingQuality = "high";
      this.#canvas.drawImage(bitmap, 0, 0, scale * bitmap.width, scale * bitmap.height);
      return [this.#canvas.getImageData(0, 0, width, height), scale];
    } finally {
      bitmap.close();
    }
  }
}

function asTensor({ data, width, height }) {
  const rgb = new Uint8Array(3 * width * height);
  let ground = null;
  for (let from = 0, to = 0; from < data.length; from += 4, to += 3) {
    const alpha = data[from + 3];
    if (alpha === 255) {
      rgb[to] = data[from];
      rgb[to + 1] = data[from + 1];
      rgb[to + 2] = data[from + 2];
      continue;
    }
    ground ??= groundFor(data);
    for (let channel = 0; channel < 3; channel++) {
      rgb[to + channel] = Math.round((data[from + channel] * alpha + ground * (255 - alpha)) / 255);
    }
  }
  return new ort.Tensor("uint8", rgb, [height, width, 3]);
}

// Ink gets a ground that contrasts with it. A mostly opaque image is paper, and is extended instead.
function groundFor(data) {
  let [light, opacity] = [0, 0];
  for (let at = 0; at < data.length; at += 4) {
    light += data[at + 3] * (0.299 * data[at] + 0.587 * data[at + 1] + 0.114 * data[at + 2] - 127);
    opacity += data[at + 3] / 255;
  }
  const isPaper = opacity > (0.75 * data.length) / 4;
  const isLight = light > 0;
  return isLight === isPaper ? 255 : 0;
}

function regionsOf({ text, confidence, points }, scale) {
  const length = text.dims[1];
  return Array.from(confidence.data, (probability, row) => ({
    text: String.fromCodePoint(...text.data.subarray(row * length, (row + 1) * length).filter(Boolean)).normalize(),
    confidence: probability,
    points: [0, 2, 4, 6].map((at) => [points.data[8 * row + at] / scale, points.data[8 * row + at + 1] / scale]),
  }));
}
