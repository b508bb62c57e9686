// One piece of work at a time, in a place that shows its progress, its outcome or its problem.

import { fill, find } from "./dom.js";
import { explain } from "./messages.js";

const SETTLE_MS = 200;

/** Wait so long, or until `signal` is aborted. */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", resolve);
  });
}

export class Task {
  #place;
  #running = new AbortController();

  /** Problems are put in the words of the form that `place` is in. */
  constructor(place) {
    this.#place = fill(place, "task");
    find(".busy button", place).addEventListener("click", () => {
      this.stop();
      this.conclude("Cancelled.");
    });
  }

  /**
   * Run `work(signal)` in place of any earlier work. Without a `label` it shows no progress, and cannot be cancelled.
   * If the user is busy `elsewhere`, as with the report's slider, it waits a moment for any further change, and its
   * problem is not scrolled to.
   */
  async run(label, work, { elsewhere = false } = {}) {
    this.stop();
    const { signal } = (this.#running = new AbortController());
    this.progress(label);
    if (label) this.#show(".busy");
    try {
      if (elsewhere) await pause(SETTLE_MS, signal);
      signal.throwIfAborted();
      await work(signal);
      if (!signal.aborted) find(".busy", this.#place).hidden = true;
    } catch (problem) {
      if (!signal.aborted) this.fail(problem.message, { elsewhere });
    }
  }

  /** Abort any work, and show nothing. */
  stop() {
    this.#running.abort();
    this.#show(null);
  }

  /** Say what is happening, and if it is known, what share of it is done. */
  progress(label, share) {
    find(".busy [role=status]", this.#place).textContent = label;
    if (share === undefined) find("progress", this.#place).removeAttribute("value");
    else find("progress", this.#place).value = share;
  }

  conclude(...outcome) {
    this.#show(".outcome").replaceChildren(...outcome);
  }

  fail(message, { elsewhere = false } = {}) {
    this.#show(".problem").replaceChildren(...explain(message, this.#place.closest("form")));
    if (!elsewhere) this.reveal();
  }

  reveal() {
    this.#place.scrollIntoView({ block: "nearest" });
  }

  /** Show this part alone, and return it. */
  #show(selector) {
    const shown = selector && find(selector, this.#place);
    for (const part of this.#place.children) part.hidden = part !== shown;
    return shown;
  }
}
