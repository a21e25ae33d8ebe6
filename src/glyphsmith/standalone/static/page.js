// The page: images that are chosen, dropped or pasted, and the camera.
const SURE = 0.9;
const PREVIEW_PIXELS = 1000;
const MOST_RESULTS = 200;
const CAMERA_PROBLEMS = {
  NotAllowedError: "The camera was not allowed. Allow it in the browser's settings for this site, and try again.",
  NotFoundError: "This device has no camera. Choose images instead.",
  NotReadableError: "The camera does not start. Close other programs that use it, and try again.",
};

const [status, button, files, live, rate, results, template] = [
  "status", "camera", "files", "live", "rate", "results", "result",
].map((id) => document.getElementById(id));
const video = live.querySelector("video");
const worker = new Worker("worker.js", { type: "module" });
const workerFailed = new Promise((_, reject) => {
  worker.onerror = () => reject(new Error("One of the site's files is missing, or this browser is too old."));
});
const facts = fetch("model.json").then((response) => response.json());
let waiting = Promise.resolve();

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
  return data.regions;
}

function element(name, text) {
  return Object.assign(document.createElement(name), { textContent: text });
}

function show(section, regions, width, height) {
  const svg = section.querySelector("svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren();
  const list = section.querySelector("ul");
  list.replaceChildren();
  for (const { text, confidence, points } of regions) {
    const outline = svg.appendChild(document.createElementNS(svg.namespaceURI, "polygon"));
    outline.setAttribute("points", points.join(" "));
    outline.classList.toggle("sure", Boolean(text) && confidence >= SURE);
    if (text) {
      const item = list.appendChild(element("li", ""));
      item.append(element("bdi", text), element("small", `${Math.floor(100 * confidence)}%`));
    }
  }
  if (!list.children.length) list.append(element("li", "No text was found."));
}

async function readFile(file) {
  const section = template.content.firstElementChild.cloneNode(true);
  section.querySelector("p").textContent = file.name;
  try {
    const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
      throw new Error("This browser cannot open it as an image. Save it as JPEG or PNG.");
    });
    const { width, height } = bitmap;
    const scale = Math.min(1, PREVIEW_PIXELS / Math.max(width, height));
    const canvas = section.querySelector("canvas");
    Object.assign(canvas, { width: Math.ceil(scale * width), height: Math.ceil(scale * height) });
    canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    show(section, await read(bitmap), width, height);
  } catch (error) {
    section.querySelector(".picture").remove();
    section.querySelector("ul").append(Object.assign(element("li", error.message), { className: "bad" }));
  }
  results.prepend(section);
  if (results.children.length > MOST_RESULTS) {
    results.lastElementChild.remove();
    say(`Only the last ${MOST_RESULTS} images are shown.`);
  }
}

function readFiles(chosen) {
  for (const file of chosen) waiting = waiting.then(() => readFile(file));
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
    const regions = await read(bitmap);
    for (const region of regions) region.points = region.points.map(([x, y]) => [left + x / scale, top + y / scale]);
    show(live, regions, width, height);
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
files.onchange = () => {
  readFiles([...files.files]);
  files.value = "";
};
document.onpaste = (event) => readFiles(event.clipboardData.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  readFiles(event.dataTransfer.files);
};

say("Loading the model.");
try {
  await Promise.all([Promise.race([read(null), workerFailed]), facts]);
  say("");
  button.disabled = false;
} catch (error) {
  say(`The model did not load. ${error.message}`, true);
}
