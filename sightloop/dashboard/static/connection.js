// Following the run's state, and noticing when that stops coming.

import { api, repeat } from "./api.js";

const POLL_MILLISECONDS = 400;
const SILENCE_MILLISECONDS = 2500;
const NO_ANSWER = "sightloop doesn't answer: it has stopped or frozen, or the network is down.";
const NO_TOKEN = "This page's token is no longer accepted. Open the address that sightloop printed.";

// `onRun` gets each fresh state. `onLost` gets the reason when there has been none for too long.
export function followRun(onRun, onLost) {
  let watchdog;

  function expectAnswer() {
    clearTimeout(watchdog);
    if (!document.hidden) watchdog = setTimeout(() => onLost(NO_ANSWER), SILENCE_MILLISECONDS);
  }

  async function poll() {
    const run = await api("run");
    if (!run.state) return onLost(NO_ANSWER);
    expectAnswer();
    onRun(run);
  }

  function fail(error) {
    clearTimeout(watchdog);
    onLost({ 0: NO_ANSWER, 401: NO_TOKEN }[error.status] ?? `sightloop can't read the run: ${error.message}`);
  }

  document.addEventListener("visibilitychange", expectAnswer);
  expectAnswer();
  repeat(new AbortController().signal, POLL_MILLISECONDS, poll, fail);
}
