// Reads away from the page, so that the camera's picture stays smooth. Each request brings a port for its answer.
import { Reader } from "./glyphsmith.js";

const loading = Reader.load();
// The first request hears of a failure.
loading.catch(() => {});

onmessage = async ({ data: image, ports: [port] }) => {
  try {
    const reader = await loading;
    port.postMessage(image ? await reader.readImage(image) : {});
  } catch (error) {
    port.postMessage({ error: String(error.message ?? error) });
  } finally {
    image?.close?.();
  }
};
