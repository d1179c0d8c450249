// The widget's browser half. It draws `_card` and `_state`, and sends what the user does.
// The user's strings reach the page as text nodes, so that none can become markup. The one
// exception is the report, which comes as the escaped HTML that a cell would show.

const POLL_MS = 150;
const SLOW_MS = 1500; // after which the user is told that the kernel has not answered
const BOUNCE_MS = 200; // nobody reads a row this fast, so the same key again is a slip
const COMPOSING = 229; // Safari's only sign that an Enter belongs to the input method
const MODES = {
  label: ["Label", "Label the rows that teach the model most"],
  find: ["Find", "Search for the rows of one class"],
  check: ["Check", "Look again at the labels that seem wrong"],
  audit: ["Audit", "Label random rows, to measure the model"],
  report: ["Report", "How good the model is"],
};
// What never changes. Each part is known by its first class.
const FRAME = `
  <div class="sl-header">
    <div class="sl-tabs" role="group" aria-label="Task"></div>
    <div class="sl-progress"></div>
  </div>
  <div class="sl-notices" role="alert"></div>
  <div class="sl-body">
    <div class="sl-main">
      <div class="sl-context"></div>
      <div class="sl-stage" aria-live="polite"></div>
      <div class="sl-message" role="status"></div>
      <div class="sl-picker">
        <div class="sl-entry">
          <input class="sl-typed sl-input" dir="auto" role="combobox" aria-label="Class"
            aria-expanded="true" autocomplete="off" spellcheck="false">
          <button class="sl-back sl-button" title="Remove this row's answer">Take back</button>
          <button class="sl-undo sl-button"><kbd aria-hidden="true">←</kbd>Undo</button>
          <button class="sl-skip sl-button">Skip<kbd aria-hidden="true">→</kbd></button>
        </div>
        <div class="sl-classes" role="listbox" aria-label="Classes" tabindex="-1"></div>
      </div>
    </div>
    <div class="sl-side">
      <div class="sl-heading">Classes</div>
      <div class="sl-counts"></div>
      <div class="sl-heading">Answers</div>
      <input class="sl-search sl-input" type="search" dir="auto" placeholder="Search all rows">
      <div class="sl-listed"></div>
      <div class="sl-saved"></div>
    </div>
  </div>`;

/** Make an element from "tag.class", its attributes or listeners, and its children. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.map((name) => `sl-${name}`).join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const number = (value) => Math.round(value).toLocaleString("en");
const percent = (chance) => (chance > 0.99 ? "over 99%" : `${Math.round(100 * chance)}%`);
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const className = (name) => h("bdi.name", {}, name);
const kbd = (key) => h("kbd", { "aria-hidden": "true" }, key);
const note = (text, ...more) => h("div.note", {}, h("div", {}, text), more);

/** The classes that fit what is typed: the very name or number, then by start, word and part. */
function matching(classes, typed) {
  const query = fold(typed);
  const rank = ({ name, key }) => {
    const folded = fold(name);
    const words = folded.split(/[^\p{L}\p{N}]+/u);
    return [
      name === typed,
      folded === query,
      key === query,
      folded.startsWith(query),
      words.some((word) => word.startsWith(query)),
      folded.includes(query),
    ].indexOf(true);
  };
  return classes.filter((each) => rank(each) >= 0).sort((a, b) => rank(a) - rank(b));
}

function content({ text, fields, image, row }) {
  const onload = ({ target }) => target.classList.toggle("sl-pixels", target.naturalHeight < 100);
  if (image) return h("img.image", { src: image, alt: `Row ${row}`, onload });
  const field = ([name, value]) =>
    h("div", { dir: "auto" }, h("div.field", {}, name), h("div.value", { dir: "auto" }, value));
  if (fields) return h("div.fields", {}, fields.map(field));
  return text.trim() ? h("div.text", { dir: "auto" }, text) : note("This text is empty.");
}

class View {
  id = `sl${Math.random().toString(36).slice(2)}`;
  sent = 0;
  waitingFor = null; // the id of the message that the kernel has yet to answer
  cursor = null; // the class that the arrow keys have reached
  renaming = null;
  hint = "";
  last = { key: null, time: -Infinity }; // the latest answer
  drawn = new Map();
  parts = {};

  constructor(model, el) {
    this.model = model;
    this.root = h("div.root", {
      tabindex: -1,
      // JupyterLab hears keys before their target does, unless this is set.
      "data-lm-suppress-shortcuts": "true",
      onkeydown: (event) => this.onKey(event),
      onkeyup: (event) => event.stopPropagation(),
      onkeypress: (event) => event.stopPropagation(),
      onclick: (event) => this.onClick(event),
      onfocusin: () => this.post({ do: "poll" }), // other cells may have run
    });
    this.root.innerHTML = FRAME;
    for (const part of this.root.querySelectorAll("[class]"))
      this.parts[part.classList[0].replace("sl-", "")] = part;
    const { typed, classes, search, back, undo, skip } = this.parts;
    classes.id = `${this.id}-classes`;
    typed.setAttribute("aria-controls", classes.id);
    typed.oninput = () => {
      this.cursor = null;
      this.last.time = -Infinity;
      this.say("");
    };
    search.value = model.get("_state").words;
    search.oninput = () => this.post({ do: "search", words: search.value });
    back.onclick = (event) => this.answer({ do: "take_back" }, event);
    skip.onclick = (event) => this.answer({ do: "skip" }, event);
    undo.onclick = (event) => this.undo(event);
    el.append(this.root);
  }

  get typed() {
    return this.parts.typed.value.trim();
  }

  // What the user does

  post(message) {
    try {
      this.model.send(message);
    } catch {
      this.warnOfKernel(); // it is gone
    }
  }

  send(message) {
    this.waitingFor = `${this.id}-${++this.sent}`;
    [this.cursor, this.renaming, this.parts.typed.value] = [null, null, ""];
    this.post({ ...message, id: this.waitingFor });
    this.slowTimer ??= setTimeout(() => this.warnOfKernel(), SLOW_MS);
    this.say("");
  }

  warnOfKernel() {
    this.isSlow = true;
    this.draw();
  }

  say(hint) {
    this.hint = hint;
    this.draw();
  }

  /** Send an answer, unless it cannot be meant for the row that is now on show. */
  answer(message, { key = message.name ?? message.do, timeStamp, repeat }) {
    if (!this.card || repeat || this.waitingFor) return;
    if ([this.last.key, "Enter"].includes(key) && timeStamp - this.last.time < BOUNCE_MS)
      return this.say("That came too soon to be meant for this row, so it was left out.");
    this.last = { key, time: timeStamp };
    this.send({ ...message, turn: this.card.turn });
  }

  pick(name, event) {
    if (this.isChoosingTarget) this.send({ do: "find", name });
    else this.answer({ do: "answer", name }, event);
  }

  create(event) {
    if (this.typed) this.answer({ do: "create", name: this.typed }, event);
    else this.say("Type the new class's name first.");
  }

  undo(event) {
    if (this.state.canUndo && !event.repeat) this.send({ do: "undo" });
  }

  button(name, message) {
    return h("button.button", { onclick: () => this.send(message) }, name);
  }

  /** The classes on offer, and the name of the one that Enter picks. */
  options() {
    const classes = this.typed ? matching(this.state.classes, this.typed) : this.state.classes;
    const first = this.typed ? classes[0]?.name : this.card?.default;
    return { classes, chosen: this.cursor ?? first ?? null };
  }

  onKey(event) {
    if (event.key !== "Tab") event.stopPropagation();
    if (event.isComposing || event.keyCode === COMPOSING) return;
    const isOurs = event.target === this.parts.typed || !event.target.closest("input, button");
    if ((event.ctrlKey || event.metaKey) && event.key === "s") {
      // Saving is the notebook's, which hears the key only from outside the widget.
      event.preventDefault();
      this.root.parentElement.dispatchEvent(new KeyboardEvent("keydown", event));
    } else if (isOurs && this.act(event) !== false) event.preventDefault();
    else if (event.key === "Escape") {
      this.renaming = null;
      this.draw();
      this.focus();
    } else if (isOurs && event.key.length === 1 && !event.ctrlKey && !event.metaKey) this.focus();
  }

  /** Do what a key means; return false if it is just typing. */
  act(event) {
    const { key } = event;
    const { typed, stage } = this.parts;
    const { classes, chosen } = this.options();
    // With a tenth class, a digit may be the start of a number, which Enter ends.
    const areDigits = classes.length < 10 && !classes.some((each) => each.key?.length > 1);
    const shortcut = areDigits && classes.find((each) => each.key === key);
    if (key === "Enter") {
      if (event.shiftKey) this.create(event);
      else if (chosen !== null) this.pick(chosen, event);
      else if (this.typed) this.say("No class matches. Shift+Enter makes it a new class.");
      else if (this.card) this.say("Type or click a class.");
    } else if (event.ctrlKey || event.metaKey || event.altKey) {
      if (key !== "z" || this.typed) return false;
      this.undo(event);
    } else if (key === "ArrowDown" || key === "ArrowUp") {
      const at = classes.findIndex(({ name }) => name === chosen);
      const next = key === "ArrowDown" ? at + 1 : Math.max(at, 0) - 1;
      this.cursor = classes.at(next % classes.length)?.name;
      this.draw();
    } else if (key === "PageDown" || key === "PageUp") {
      stage.scrollBy(0, (key === "PageDown" ? 0.8 : -0.8) * stage.clientHeight);
    } else if (key === "Escape") {
      if (!this.typed) this.root.parentElement.closest("[tabindex]")?.focus();
      typed.value = "";
      this.say("");
    } else if (typed.value) return false;
    else if (key === "ArrowRight") this.answer({ do: "skip" }, event);
    else if (key === "ArrowLeft") this.undo(event);
    else if (shortcut) this.pick(shortcut.name, event);
    else return false;
  }

  /** After a click, keys go to the widget again, unless the user is selecting text. */
  onClick(event) {
    const isSelecting = !event.target.closest("button") && String(getSelection());
    if (!event.target.closest("input") && !isSelecting && !this.renaming) this.focus();
  }

  focus() {
    (this.parts.picker.hidden ? this.root : this.parts.typed).focus({ preventScroll: true });
  }

  // Drawing

  update() {
    const state = (this.state = this.model.get("_state"));
    this.card = this.model.get("_card");
    this.isChoosingTarget = state.mode === "find" && state.target === null && !this.card;
    if (!this.waitingFor || state.handled === this.waitingFor) {
      clearTimeout(this.slowTimer);
      [this.waitingFor, this.slowTimer, this.isSlow] = [null, null, false];
    }
    this.draw();
    // One poll at a time, so that they cannot pile up behind a running cell.
    clearTimeout(this.pollTimer);
    if (state.isBusy) this.pollTimer = setTimeout(() => this.post({ do: "poll" }), POLL_MS);
  }

  /** Draw a part again only if its data has changed, which keeps focus, clicks and scrolling. */
  part(name, data, make) {
    const text = JSON.stringify(data);
    if (this.drawn.get(name) !== text) fill(this.parts[name], make());
    this.drawn.set(name, text);
  }

  draw() {
    const { state, card, root } = this;
    const { picker } = this.parts;
    const [focused, wasHidden] = [root.getRootNode().activeElement, picker.hidden];
    const hadFocus = root.contains(focused);
    root.dataset.turn = card?.turn ?? "";
    root.setAttribute("aria-busy", Boolean(this.waitingFor));
    // While the next row is on its way, the keys must have somewhere to go.
    const isComing = state.isBusy && ["label", "find", "check"].includes(state.mode);
    picker.hidden = !(card || isComing || this.isChoosingTarget);
    this.drawHeader();
    this.drawStage();
    this.drawPicker();
    this.drawSide();
    const isMoved = picker.hidden !== wasHidden && (focused === root || picker.contains(focused));
    if (hadFocus && (isMoved || !focused.isConnected || focused.disabled)) this.focus();
  }

  drawHeader() {
    const { mode, nLabeled, nRows, nSkipped, isBusy, notices } = this.state;
    const tab = ([each, [name, title]]) => {
      const onclick = () => this.send({ do: "switch", mode: each });
      return h("button.tab", { title, "aria-pressed": each === mode, onclick }, name);
    };
    this.part("tabs", mode, () => Object.entries(MODES).map(tab));
    const skipped = nSkipped > 0 && `, ${number(nSkipped)} skipped`;
    this.part("progress", [nLabeled, nSkipped, isBusy], () => [
      h("span.activity", {}, isBusy && "Learning"),
      h("span", {}, h("b", {}, number(nLabeled)), ` of ${number(nRows)} labeled`, skipped),
    ]);
    const notice = h("div", {}, notices.join("\n"));
    const dismiss = this.button("Dismiss", { do: "dismiss" });
    this.part("notices", notices, () => notices.length > 0 && [notice, dismiss]);
  }

  drawStage() {
    const { state, card } = this;
    const { mode, target, nToAudit, isBusy, report, problem, canUndo, draws } = state;
    this.part("context", [mode, target, state.remaining, nToAudit, card?.turn], () => [
      h("span", {}, this.context()),
      card && h("span.row", {}, `Row ${card.row}`),
    ]);
    const data = card?.turn ?? [mode, target, isBusy, report, problem, nToAudit, canUndo, draws];
    this.part("stage", data, () => {
      this.parts.stage.scrollTop = 0;
      return card ? content(card) : this.interlude();
    });
  }

  context() {
    const { mode, target, remaining, nToAudit } = this.state;
    const end = this.button("End the audit", { do: "end_audit" });
    const toGo = `${number(nToAudit)} random rows to go, with no hint to sway you.`;
    if (mode === "audit" && this.card) return [toGo, end];
    if (mode !== "find" || target === null) return MODES[mode][1];
    return ["Finding ", className(target), remaining && `: ${remaining}`];
  }

  /** What stands in place of a row. */
  interlude() {
    const { mode, isBusy, report, problem, canUndo } = this.state;
    const undo = canUndo && mode !== "report" && this.button("Undo", { do: "undo" });
    const isMeasuring = mode === "audit" || mode === "report";
    if (this.isChoosingTarget) return note("Which class do you want to find? Pick it below.");
    if (isBusy) return note(isMeasuring ? "Working out the model…" : "Choosing rows…");
    const done = mode === "check" ? "No label is left to check." : "Every row has an answer.";
    if (!isMeasuring) return note(problem || done, undo);
    const actions = h("div.actions", {}, this.auditForm(), undo);
    if (report) return [Object.assign(h("div.report"), { innerHTML: report }), actions];
    const why = "Only random rows can tell how good the model is. More give narrower intervals.";
    return note(problem || why, actions);
  }

  auditForm() {
    const { nToAudit, draws, auditSize } = this.state;
    const goOn = `Go on with the audit: ${number(nToAudit)} rows`;
    if (nToAudit) return this.button(goOn, { do: "switch", mode: "audit" });
    const size = h("input.input.size", { type: "number", min: 1, value: auditSize, required: "" });
    const onsubmit = (event) => {
      event.preventDefault();
      this.send({ do: event.submitter.value, size: size.valueAsNumber });
    };
    const buttons = draws.map(([value, name]) => h("button.button", { value }, name));
    return h("form.actions", { onsubmit }, h("label", {}, "Rows ", size), buttons);
  }

  drawPicker() {
    const { state, card, typed } = this;
    const { typed: input, classes: list, back, undo, skip, message } = this.parts;
    const { classes, chosen } = this.options();
    const isKnown = state.classes.some(({ name }) => name.toLowerCase() === typed.toLowerCase());
    input.placeholder = classes.length ? "Type a class" : "Type the first class, then Shift+Enter";
    back.hidden = !card || (card.label === null && !card.isSkipped);
    undo.disabled = !state.canUndo;
    skip.disabled = !card;
    const option = (kind, onclick, ...children) =>
      h(`button.option.${kind}`, { role: "option", tabindex: -1, onclick }, children);
    const known = ({ name, key }) =>
      option("known", (e) => this.pick(name, e), key && key !== name && kbd(key), className(name));
    const newName = card && !isKnown && typed;
    const offer = ["New class", className(typed), kbd("Shift+Enter")];
    this.part("classes", [classes.map(({ name, key }) => [name, key]), newName], () => [
      classes.map(known),
      newName && option("new", (event) => this.create(event), offer),
    ]);
    const at = classes.findIndex(({ name }) => name === chosen);
    const selected = list.children[at];
    if (selected && selected.ariaSelected !== "true")
      list.scrollTop = selected.offsetTop - list.clientHeight / 2 + selected.offsetHeight / 2;
    for (const each of list.children) each.ariaSelected = each === selected;
    input.ariaActiveDescendantElement = selected ?? null;

    const slow = "Not saved yet: the kernel is busy. If it has stopped, run the cells again.";
    const warning = (this.isSlow && slow) || this.hint || state.error || (card && state.problem);
    message.classList.toggle("sl-warning", Boolean(warning));
    const advice = () => warning || (card && this.advice(chosen));
    this.part("message", [warning, card?.turn, chosen], advice);
  }

  advice(chosen) {
    const { label, isSkipped, guess, proposal } = this.card;
    const isAlone = this.state.mode === "find" && this.state.classes.length === 1;
    const verb = chosen === label ? " keeps " : " gives ";
    return [
      label !== null && ["Labeled ", className(label), ". "],
      isSkipped && "Skipped before. ",
      guess && ["The guess is ", className(guess), ". "],
      proposal && ["The model says ", className(proposal.name), ` (${percent(proposal.chance)}). `],
      chosen !== null && [kbd("Enter"), verb, className(chosen)],
      isAlone && "Give the rest a class too, such as “other”: a skipped row may be a find.",
    ];
  }

  drawSide() {
    const { listed, file } = this.state;
    const classes = [...this.state.classes].sort((a, b) => b.count - a.count);
    const tally = ({ name, count }) => {
      if (name === this.renaming) return this.renameForm(name);
      const onclick = () => {
        this.renaming = name;
        this.draw();
        this.parts.counts.querySelector("input").select();
      };
      const style = `--share: ${(100 * count) / (classes[0].count || 1)}%`;
      const title = `Rename or merge “${name}”`;
      return h("button.count", { title, style, onclick }, className(name), number(count));
    };
    this.part("counts", [classes, this.renaming], () => classes.map(tally));
    const answer = ({ row, text, label, isSkipped }) =>
      h(
        "button.answer",
        { title: text, onclick: () => this.send({ do: "revisit", row }) },
        h("span.preview", { dir: "auto" }, text),
        label !== null ? className(label) : isSkipped && h("i", {}, "skipped"),
      );
    this.part("listed", listed, () => listed.map(answer));
    const unsaved = h("span.warning", {}, "Not saved to a file: pass path=");
    this.part("saved", file, () => (file ? ["Saved in ", className(file)] : unsaved));
  }

  /** The button says "Merge" whenever that is what the name would do. */
  renameForm(name) {
    const button = h("button.button", {}, "Rename");
    const input = h("input.input", { value: name, dir: "auto", "aria-label": `Rename ${name}` });
    const isOther = (each) => each.name !== name && each.name === input.value.trim();
    input.oninput = () => fill(button, this.state.classes.some(isOther) ? "Merge" : "Rename");
    const onsubmit = (event) => {
      event.preventDefault();
      this.send({ do: "rename", name, to: input.value });
    };
    return h("form.rename", { onsubmit }, input, button);
  }
}

export default {
  render({ model, el }) {
    const view = new View(model, el);
    const update = () => view.update();
    model.on("change:_state", update);
    update();
    return () => {
      model.off("change:_state", update);
      for (const timer of [view.pollTimer, view.slowTimer]) clearTimeout(timer);
    };
  },
};
