// A clip's labels as the server has them, and the edits that are on their way there.
//
// Each edit names the revision that it was made from, and the server refuses it if the frame has changed since. Until
// an edit is accepted it is also kept in the tab's storage, so neither a reload nor an outage loses it.

import { api, ApiError, sleep } from "./api.js";

const RETRY_MILLISECONDS = 1000;
const REMEMBERED_REVISIONS = 100;
const BAD_EDIT_STATUSES = [400, 404, 413, 422];
const stores = new Map();

// One for each clip. It goes on sending after its page has been left.
export function labelStore(run, path) {
  const key = `${run.name}/${path}`;
  if (!stores.has(key)) stores.set(key, new LabelStore(key, path));
  return stores.get(key);
}

addEventListener("beforeunload", (event) => {
  if (stores.values().some((store) => store.unsent.size)) event.preventDefault();
});

// It fires "change", and "saved" with an index and an action once a frame's latest edit has been accepted.
class LabelStore extends EventTarget {
  frames = [];
  size = null;
  // Counts the edits that were accepted, so that an answer which was asked for before one can be told.
  saves = 0;
  isRetrying = false;
  #isSending = false;
  #fetches = 0;
  #shownFetch = 0;

  constructor(key, path) {
    super();
    const kept = JSON.parse(sessionStorage.getItem(key)) ?? { unsent: [], ownRevisions: [] };
    this.key = key;
    this.path = path;
    // By the frame's index. One that has `isConflict` or a `refusal` waits for the user.
    this.unsent = new Map(kept.unsent);
    this.ownRevisions = kept.ownRevisions;
  }

  async refresh() {
    await this.#fetchFrames();
    this.#changed();
    this.#sendAll();
  }

  boxesOf(index) {
    const { draft, confirmed, suggested } = this.frames[index];
    return this.unsent.get(index)?.boxes ?? draft ?? confirmed ?? suggested ?? [];
  }

  isOwn(revision) {
    return this.ownRevisions.includes(revision);
  }

  // The action is "draft", "confirm" or "unconfirm". `seen` is the revision whose boxes were edited.
  edit(index, action, boxes, seen) {
    const earlier = this.unsent.get(index);
    const replaces = earlier?.replaces ?? seen;
    this.unsent.set(index, { action, boxes, replaces, revision: newRevision(), isConflict: earlier?.isConflict });
    this.#changed();
    this.#sendAll();
  }

  overwriteOther(index) {
    const { action, boxes } = this.unsent.get(index);
    this.unsent.delete(index);
    this.edit(index, action, boxes, this.frames[index].revision);
  }

  discardOwn(index) {
    this.unsent.delete(index);
    this.#changed();
  }

  // An answer that has been overtaken, by a save or by a later answer, is dropped.
  async #fetchFrames() {
    const saves = this.saves;
    const turn = ++this.#fetches;
    const { size, frames } = await api(this.path);
    if (saves !== this.saves || turn < this.#shownFetch) return;
    this.#shownFetch = turn;
    Object.assign(this, { size, frames });
  }

  async #sendAll() {
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      let next;
      while ((next = this.unsent.entries().find(([, edit]) => !edit.isConflict && !edit.refusal))) {
        await this.#sendOrWait(...next);
      }
    } finally {
      this.#isSending = false;
    }
  }

  async #sendOrWait(index, edit) {
    try {
      await this.#send(index, edit);
      this.isRetrying = false;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.isRetrying = !BAD_EDIT_STATUSES.includes(error.status);
      if (!this.isRetrying) edit.refusal = error.message;
    }
    this.#changed();
    if (this.isRetrying) await sleep(RETRY_MILLISECONDS);
  }

  async #send(index, edit) {
    // An earlier edit from this tab may have been accepted since this one was made. That is no conflict.
    const { action, boxes, revision } = edit;
    const latest = this.frames[index].revision;
    const replaces = this.isOwn(latest) ? latest : edit.replaces;
    this.ownRevisions = [...this.ownRevisions.filter((each) => each !== revision), revision].slice(
      -REMEMBERED_REVISIONS,
    );
    this.#keep();
    try {
      const frame = await api(`${this.path}/${index}`, { action, boxes, replaces, revision });
      this.frames[index] = frame;
    } catch (error) {
      if (error.status !== 409) throw error;
      await this.#fetchFrames();
      if (this.unsent.has(index)) this.unsent.get(index).isConflict = !this.isOwn(this.frames[index].revision);
      return;
    }
    this.saves++;
    if (this.unsent.get(index) !== edit) return;
    this.unsent.delete(index);
    this.dispatchEvent(new CustomEvent("saved", { detail: { index, action } }));
  }

  #changed() {
    this.#keep();
    this.dispatchEvent(new Event("change"));
  }

  #keep() {
    sessionStorage.setItem(this.key, JSON.stringify({ unsent: [...this.unsent], ownRevisions: this.ownRevisions }));
  }
}

// `crypto.randomUUID` is missing where the page is served over plain HTTP.
function newRevision() {
  return crypto.getRandomValues(new Uint32Array(3)).join("-");
}
