// What fitting and predicting share: a file, the way to read it, the task that reads it, and the request as a command.

import { choicesIn, fieldsOf, keepOnPage } from "./controls.js";
import { fill, find, findAll } from "./dom.js";
import { Task } from "./task.js";
import { joined } from "./text.js";

export class Step {
  file = null;
  #onFile;

  /** `onFile(again)` is called when a file is taken, and `onReading` when the way to read it changes. */
  constructor(form, { onFile, onReading }) {
    this.form = form;
    this.#onFile = onFile;
    for (const part of ["reading", "command"]) fill(this.find(`.${part}`), part);
    this.task = new Task(this.find(".task"));
    this.#acceptFiles();
    this.find(".reading").addEventListener("change", () => {
      this.#summariseReading();
      onReading();
    });
    keepOnPage(form);
  }

  find(selector) {
    return find(selector, this.form);
  }

  get readingFields() {
    return fieldsOf(this.find(".reading"));
  }

  /** Take a file. The same one again, once corrected, is read as before; another afresh, or `like` another step's. */
  take(file, like) {
    const again = file.name === this.file?.name;
    for (const control of again ? [] : findAll(".reading [name]", this.form)) {
      control.value = like?.find(`[name=${control.name}]`).value ?? "";
    }
    this.#hold(file);
    this.#onFile(again);
  }

  /** Let go of the file, and of every option. */
  clear() {
    this.task.stop();
    this.form.reset();
    this.#hold(null);
    this.showCommand("");
  }

  showCommand(command) {
    this.find(".command").hidden = !command;
    this.find(".command pre").textContent = command;
  }

  #hold(file) {
    this.file = file;
    this.form.classList.toggle("filled", file !== null);
    this.find(".file-name").textContent = file?.name ?? "";
    this.find(".reading").hidden = file === null;
    this.#summariseReading();
  }

  #summariseReading() {
    this.find(".reading .set").textContent = joined(...choicesIn(this.find(".reading")));
  }

  #acceptFiles() {
    const input = this.find("[type=file]");
    const take = ([file]) => {
      if (file) this.take(file);
      input.value = "";
    };
    input.addEventListener("change", () => take(input.files));
    for (const type of ["dragover", "dragleave", "drop"]) {
      this.form.addEventListener(type, () => this.form.classList.toggle("dragged", type === "dragover"));
    }
    this.form.addEventListener("drop", (event) => take(event.dataTransfer.files));
  }
}
