// The page: images that are chosen, dropped or pasted, and the camera.
import { byId, element } from "./static/dom.js";
import { onFiles } from "./static/files.js";
import { asSentence, line, note, outlines, shown } from "./static/readings.js";
import { Results } from "./static/results.js";

const PREVIEW_PIXELS = 1200;
const FILES = ["model.json", "model-standalone.onnx", "worker.js", "glyphsmith.js", "onnxruntime.js", "onnxruntime.wasm"];
const CAMERA_PROBLEMS = {
  NotAllowedError: "The camera was not allowed. Allow it in the browser's settings for this site, and try again.",
  NotFoundError: "This device has no camera. Choose images instead.",
  NotReadableError: "The camera does not start. Close other programs that use it, and try again.",
};

const [status, button, live, rate] = ["status", "camera", "live", "rate"].map(byId);
const video = live.querySelector("video");
const worker = new Worker("worker.js", { type: "module" });
const facts = loaded();

function say(message, isBad = false) {
  status.textContent = message;
  status.classList.toggle("bad", isBad);
}

async function read(bitmap) {
  const { port1, port2 } = new MessageChannel();
  const answer = new Promise((resolve) => (port1.onmessage = resolve));
  worker.postMessage(bitmap, bitmap ? [port2, bitmap] : [port2]);
  const { data } = await answer;
  port1.close();
  if (data.error) throw new Error(data.error);
  return data;
}

// The browser's and the runtime's own messages name neither the file nor a remedy.
async function loaded() {
  try {
    const workerFailed = new Promise((_, reject) => (worker.onerror = reject));
    const [model] = await Promise.all([fetch("model.json").then((response) => response.json()), Promise.race([read(null), workerFailed])]);
    return model;
  } catch {
    const areThere = await Promise.all(FILES.map((name) => fetch(name, { method: "HEAD" }).then(({ ok }) => ok, () => false)));
    const missing = FILES.filter((_, place) => !areThere[place]).join(", ");
    const cause = missing ? `The site lacks ${missing}.` : "One of the site's files is damaged, or this browser is too old.";
    throw Object.assign(new Error(`The model did not load. ${cause} Copy the whole exported folder again, and reload.`), { remedy: "" });
  }
}

function previewOf(bitmap) {
  const { width, height } = bitmap;
  const scale = Math.min(1, PREVIEW_PIXELS / Math.max(width, height));
  const canvas = element("canvas", { width: Math.ceil(scale * width), height: Math.ceil(scale * height) });
  // Ink of any colour shows on this, where an image is transparent.
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "#aaa", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return { url: canvas.toDataURL("image/jpeg"), width, height };
}

async function readFile({ file }) {
  const { whole, hints } = await facts;
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
    throw Object.assign(new Error("This browser cannot open it as an image. Save it as JPEG or PNG."), { remedy: "" });
  });
  const preview = previewOf(bitmap);
  const { regions, confidence, reasons } = await read(bitmap).catch((cause) => {
    console.error(cause);
    throw new Error("The model failed at this image, perhaps for lack of memory. Make it smaller, or reload the page.");
  });
  const text = regions.map((region) => region.text).join("\n");
  const hint = reasons.map((reason) => hints[reason]).join(" Also, ");
  const reading = { text, confidence, hint, preview, ...(whole && { regions }) };
  return { readings: [reading], nodes: [shown(reading, note("bad", asSentence(hint)))] };
}

function showLive(regions, width, height) {
  const svg = live.querySelector("svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren(...outlines(regions.map((region) => (region.text ? region : { points: region.points }))));
  const items = regions.filter(({ text }) => text).map((region) => element("li", {}, ...line(region)));
  live.querySelector("ul").replaceChildren(...(items.length ? items : [element("li", {}, "No text was found.")]));
}

// A model of crops reads only a frame in the middle of the picture.
function aimedBox({ whole, aspect }, width, height) {
  if (whole) return [0, 0, width, height];
  const across = Math.min(0.7 * width, 0.7 * height * aspect);
  const down = across / aspect;
  return [(width - across) / 2, (height - down) / 2, across, down].map(Math.round);
}

async function readCamera(stream) {
  const model = await facts;
  let [frames, since] = [0, performance.now()];
  let shownAt = -1;
  while (video.srcObject === stream) {
    if (video.currentTime === shownAt || document.hidden) await new Promise(requestAnimationFrame);
    shownAt = video.currentTime;
    const { videoWidth: width, videoHeight: height } = video;
    if (!width) continue;
    const [left, top, across, down] = aimedBox(model, width, height);
    const scale = Math.min(1, model.size / Math.sqrt(across * down));
    const size = { resizeWidth: Math.round(scale * across), resizeHeight: Math.round(scale * down) };
    const bitmap = await createImageBitmap(video, left, top, across, down, { ...size, resizeQuality: "medium" });
    const { regions } = await read(bitmap);
    for (const region of regions) region.points = region.points.map(([x, y]) => [left + x / scale, top + y / scale]);
    showLive(regions, width, height);
    frames += 1;
    const now = performance.now();
    if (now - since >= 1000) {
      rate.textContent = `${((1000 * frames) / (now - since)).toFixed(1)} frames a second`;
      [frames, since] = [0, now];
    }
  }
}

function stopCamera() {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
  live.hidden = true;
  button.textContent = "Start the camera";
}

async function startCamera() {
  if (!navigator.mediaDevices) {
    say("Browsers give the camera only to pages that come over HTTPS, or from localhost.", true);
    return;
  }
  let stream = null;
  button.disabled = true;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment", width: 1280 } });
    video.srcObject = stream;
    stream.getTracks()[0].onended = () => {
      stopCamera();
      say("The camera has stopped. Check that it is connected, and start it again.", true);
    };
    live.hidden = false;
    await video.play();
    Object.assign(button, { textContent: "Stop the camera", disabled: false });
    say((await facts).whole ? "" : "Fill the frame with one text.");
    await readCamera(stream);
  } catch (error) {
    if (video.srcObject === stream) {
      stopCamera();
      say(CAMERA_PROBLEMS[error.name] ?? error.message, true);
    }
  }
  button.disabled = false;
}

button.onclick = () => (video.srcObject ? stopCamera() : startCamera());
const results = new Results(readFile, 1);
onFiles((files) => results.add(files));

say("Loading the model.");
try {
  await facts;
  say("");
  button.disabled = false;
} catch (error) {
  say(error.message, true);
}
