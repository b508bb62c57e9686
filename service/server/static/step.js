// What fitting and predicting share: a file, options, one task at a time, and its progress or its problem.

import { element, find } from "./dom.js";

/** How the service's messages name an option: `sheet`, header=false, or at the start, as in "encoding: …". */
const OPTION = /`(\w+)`|\b(\w+)=|^(\w+)\b/g;
const JUMPS = {
  exclude: "Leave a column out",
  categorical: "Read a column as categories",
  numeric: "Read a column as numbers",
};

export class Step {
  file = null;
  #task = new AbortController();

  /** `onFile` is called when a file is chosen or dropped, and `onReading` when the way to read it changes. */
  constructor(form, { onFile, onReading }) {
    this.form = form;
    for (const part of ["reading", "busy", "command"]) {
      this.find(`.${part}`).append(find(`template#${part}`).content.cloneNode(true));
    }
    this.#acceptFiles(onFile);
    this.find(".reading").addEventListener("change", onReading);
    this.find(".busy button").addEventListener("click", () => this.cancel());
    form.addEventListener("submit", (event) => event.preventDefault());
  }

  find(selector) {
    return find(selector, this.form);
  }

  /** The options that are set, as the names and values of a form. A list is one JSON string. */
  fields(within = this.form) {
    const controls = [...within.querySelectorAll("[name]:enabled")].filter((control) => control.value !== "");
    return controls.map(({ name, value, type, dataset }) => {
      if ("numbers" in dataset) return [name, JSON.stringify(value.split(/[\s,;[\]]+|^none$/i).filter(Boolean))];
      if (type === "textarea") return [name, JSON.stringify(value.split("\n").filter((line) => line.trim()))];
      return [name, /^(None|null)$/.test(value) ? `${value} ` : value]; // unpadded, these two mean no value
    });
  }

  /** Run `work(signal)` in place of any earlier task, and show its problem if it has one. */
  async run(label, work) {
    this.cancel();
    const { signal } = (this.#task = new AbortController());
    this.#setBusy(true);
    this.progress(label);
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.#showProblem(error.message);
    }
    if (!signal.aborted) this.#setBusy(false);
  }

  cancel() {
    this.#task.abort();
    this.#setBusy(false);
    this.find(".problem").hidden = true;
  }

  /** Say what is happening, and if it is known, what share of it is done. */
  progress(label, share) {
    this.find(".busy [role=status]").textContent = label;
    if (share === undefined) this.find("progress").removeAttribute("value");
    else this.find("progress").value = share;
  }

  showCommand(command) {
    this.find(".command").hidden = !command;
    this.find(".command pre").textContent = command;
  }

  #setBusy(busy) {
    this.find(".busy").hidden = !busy;
  }

  #acceptFiles(onFile) {
    const input = this.find("[type=file]");
    const take = ([file]) => {
      if (!file) return;
      // Choosing the same file again, after correcting it, keeps its options.
      const again = file.name === this.file?.name;
      if (!again) for (const control of this.form.querySelectorAll(".reading [name]")) control.value = "";
      this.file = file;
      input.value = "";
      this.find(".drop").classList.add("filled");
      this.find(".drop strong").textContent = file.name;
      this.find(".drop .note").textContent = "Drop or choose another file to replace it";
      this.find(".reading").hidden = false;
      onFile(again);
    };
    input.addEventListener("change", () => take(input.files));
    for (const type of ["dragover", "dragleave", "drop"]) {
      this.form.addEventListener(type, () => this.form.classList.toggle("dragged", type === "dragover"));
    }
    this.form.addEventListener("drop", (event) => take(event.dataTransfer.files));
  }

  /** The message as it came, with a button that leads to each option it names. */
  #showProblem(message) {
    const named = new Set([...message.matchAll(OPTION)].map((match) => match[1] ?? match[2] ?? match[3]));
    const jumps = [...named].flatMap((name) => {
      const place = this.find(`details:not([hidden]) :is([name="${name}"], [data-options~="${name}"])`);
      if (!place) return [];
      const onclick = () => {
        place.closest("details").open = true;
        (place.name ? place : find("select", place))?.focus();
      };
      return [element("button", { type: "button", onclick }, JUMPS[name] ?? `Set ${name}`)];
    });
    const buttons = element("div", { className: "row", hidden: !jumps.length }, ...jumps);
    this.find(".problem").replaceChildren(element("p", {}, message), buttons);
    this.find(".problem").hidden = false;
  }
}
