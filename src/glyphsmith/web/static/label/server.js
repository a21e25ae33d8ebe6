// Asking the server, for as long as it takes.
import { send } from "../api.js";

const FIRST_TIMEOUT = 3000;
const LONGEST_TIMEOUT = 60_000;
const LONGEST_PAUSE = 1500;
// Asking again cannot change these answers.
const REFUSALS = [400, 404, 409, 413, 422];

export class Refusal extends Error {}

export class Server {
  // The folder that the page was opened for. Every request names it, so that no other is ever changed.
  folder = null;

  address(route, query = {}) {
    const given = Object.entries({ ...query, folder: this.folder?.id }).filter(([, value]) => value != null);
    return `api/${route}?${new URLSearchParams(given)}`;
  }

  async once(route, { query, body, read = (response) => response.json(), timeout = LONGEST_TIMEOUT } = {}) {
    const options = { signal: AbortSignal.timeout(timeout) };
    if (body) Object.assign(options, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
    try {
      return await read(await send(this.address(route, query), options));
    } catch (error) {
      if (REFUSALS.includes(error.status)) throw Object.assign(new Refusal(error.message), { status: error.status });
      throw Object.assign(new Error(this.#explain(error)), { isTimeout: options.signal.aborted });
    }
  }

  // Tries until it has an answer or a refusal. It gives nothing once the answer is no longer wanted.
  async persist(route, request, onTrouble, isWanted = () => true) {
    let timeout = FIRST_TIMEOUT;
    for (let pause = 100; isWanted(); pause = Math.min(2 * pause, LONGEST_PAUSE)) {
      try {
        return await this.once(route, { ...request, timeout });
      } catch (error) {
        if (error instanceof Refusal) throw error;
        if (error.isTimeout) timeout = Math.min(2 * timeout, LONGEST_TIMEOUT);
        if (isWanted()) onTrouble(error.message);
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  #explain(error) {
    const restart = `run this where you ran it before: ${this.folder?.command ?? "your glyphsmith label command with"} --port ${location.port || 80}`;
    if (error.status === 410) return `${error.message} To go on here, stop that and ${restart}`;
    if (error.status === 401) return "The server has a new token. Open the address that it printed in another tab.";
    if (error.status) return error.message;
    return `The server does not answer. If it has stopped, ${restart}`;
  }
}
