// Asking the server.

const READ_MILLISECONDS = 8000;
const WRITE_MILLISECONDS = 60000;
const RETRY_MILLISECONDS = 1000;

export class ApiError extends Error {
  // The status is 0 if no answer came.
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// With a body it is a POST. A request that hangs is given up, since a browser has only a few connections.
export async function api(path, body) {
  const request = { signal: AbortSignal.timeout(body ? WRITE_MILLISECONDS : READ_MILLISECONDS) };
  if (body) {
    request.method = "POST";
    request.headers = { "Content-Type": "application/json" };
    request.body = JSON.stringify(body);
  }
  let response, text;
  try {
    response = await fetch(`api/${path}`, request);
    text = await response.text();
  } catch {
    throw new ApiError("sightloop doesn't answer. It may have stopped.", 0);
  }
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  if (response.ok && isJson) return JSON.parse(text);
  throw new ApiError(
    isJson ? JSON.parse(text).detail : `sightloop failed with status ${response.status}.`,
    response.status,
  );
}

export function sleep(milliseconds) {
  return new Promise((wake) => setTimeout(wake, milliseconds));
}

// Until the view is left, and only while it can be seen. The next round waits for the last, so nothing piles up.
export async function repeat(signal, milliseconds, work, onFailure) {
  while (!signal.aborted) {
    try {
      if (!document.hidden) await work();
      await sleep(milliseconds);
    } catch (error) {
      if (error instanceof ApiError) onFailure(error);
      else reportError(error);
      await sleep(RETRY_MILLISECONDS);
    }
  }
}

// Wraps a request, so that it gives null if a later one has been made meanwhile.
export function latestOnly(request) {
  let made = 0;
  return async (...values) => {
    const turn = ++made;
    const answer = await request(...values);
    return turn === made ? answer : null;
  };
}
