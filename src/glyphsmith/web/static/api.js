// Gives the response, or throws the server's own message with its status.
export async function send(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch {
    throw new Error("The server does not answer. Start it again, and try once more.");
  }
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(answer.error), { status: response.status });
}

export const call = async (url, options) => (await send(url, options)).json();
