// npm install, and then: node read.mjs model-standalone.onnx photo.jpg
import * as ort from "onnxruntime-web";
import sharp from "sharp";

const [model, file] = process.argv.slice(2);
const session = await ort.InferenceSession.create(model);

// Upright, and as three bytes for each pixel.
const image = sharp(file, { ignoreIcc: true }).autoOrient().flatten({ background: "white" }).toColourspace("srgb");
const { data, info } = await image.raw().toBuffer({ resolveWithObject: true });
const input = new ort.Tensor("uint8", data, [info.height, info.width, 3]);
const { text, confidence, points } = await session.run({ image: input });

const [regions, length] = text.dims;
for (let row = 0; row < regions; row++) {
  const codes = text.data.subarray(row * length, (row + 1) * length).filter(Boolean);
  const corners = points.data.subarray(8 * row, 8 * row + 8).map(Math.round);
  console.log(`${String.fromCodePoint(...codes)}\t${confidence.data[row].toFixed(3)}\t${corners.join(" ")}`);
}
