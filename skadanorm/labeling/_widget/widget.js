// The widget's browser half. It draws `_card` and `_state`, and sends what the user does.
// Strings reach the page only as text nodes, so that none can become markup.

const POLL_MS = 150;
const SLOW_MS = 1500; // after which the user is told that the kernel has not answered
const BOUNCE_MS = 250; // nobody reads a row this fast, so the same key again is a slip
const AUDIT_SIZES = [30, 100, 300];
const MODES = {
  label: ["Label", "Label the rows that teach the model most"],
  find: ["Find", "Search for the rows of one class"],
  check: ["Check", "Look again at the labels that seem wrong"],
  audit: ["Audit", "Label random rows, to measure the model"],
  report: ["Report", "How good the model is"],
};

/** Make an element from "tag.class", its attributes or listeners, and its children. */
function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.map((name) => `sl-${name}`).join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === ""));
  return element;
}

const number = (value) => Math.round(value).toLocaleString("en");
const percent = (chance) => (chance > 0.99 ? "over 99%" : `${Math.round(100 * chance)}%`);
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const className = (name) => h("bdi.name", {}, name);
const kbd = (key) => h("kbd", { "aria-hidden": "true" }, key);

/** The classes that fit what is typed: the very name or number, then by start, word and part. */
function matching(classes, typed) {
  const query = fold(typed.trim());
  const rank = ({ name, key }) => {
    const folded = fold(name);
    const words = folded.split(/[^\p{L}\p{N}]+/u);
    return [
      name === typed.trim(),
      folded === query,
      key === query,
      folded.startsWith(query),
      words.some((word) => word.startsWith(query)),
      folded.includes(query),
    ].indexOf(true);
  };
  const ranked = classes.map((each) => [rank(each), each]).filter(([at]) => at >= 0);
  return ranked.sort((a, b) => a[0] - b[0]).map(([, each]) => each);
}

/** Notebooks mark a dark theme each in their own way, but all have light text in it. */
function isDark(element) {
  const [red, green, blue] = getComputedStyle(element)
    .color.match(/[\d.]+/g)
    .map(Number);
  return red + green + blue > 384;
}

class View {
  constructor(model, el) {
    this.model = model;
    this.el = el;
    this.id = `sl${Math.random().toString(36).slice(2)}`;
    this.sent = 0;
    this.waitingFor = null; // the id of the message that the kernel has yet to answer
    this.cursor = null; // the class that the arrow keys have reached
    this.renaming = null;
    this.hint = "";
    this.last = { key: null, time: -Infinity };
    this.drawn = new Map();
    this.build();
  }

  get state() {
    return this.model.get("_state");
  }

  get card() {
    return this.model.get("_card");
  }

  get isChoosingTarget() {
    return this.state.mode === "find" && this.state.target === null && !this.card;
  }

  build() {
    this.input = h("input.input", {
      type: "text",
      dir: "auto",
      role: "combobox",
      autocomplete: "off",
      spellcheck: "false",
      "aria-label": "Class",
      "aria-expanded": "true",
      "aria-controls": `${this.id}-classes`,
      oninput: () => {
        [this.cursor, this.hint] = [null, ""];
        this.last.key = null;
        this.draw();
      },
    });
    this.search = h("input.input", {
      type: "search",
      value: this.state.words,
      dir: "auto",
      placeholder: "Search all rows",
      "aria-label": "Search all rows",
      oninput: () => {
        clearTimeout(this.searchTimer);
        const words = this.search.value;
        this.searchTimer = setTimeout(() => this.post({ do: "search", words }), 200);
      },
    });
    const parts = (this.parts = {
      tabs: h("div.tabs", { role: "group", "aria-label": "Task" }),
      progress: h("div.progress"),
      notices: h("div.notices"),
      stage: h("div.stage", { "aria-live": "polite" }),
      context: h("div.context"),
      actions: h("div.actions"),
      classes: h("div.classes", {
        id: `${this.id}-classes`,
        role: "listbox",
        "aria-label": "Classes",
        tabindex: -1,
      }),
      message: h("div.message", { role: "status" }),
      counts: h("div.counts"),
      listed: h("div.listed"),
      saved: h("div.saved"),
    });
    this.picker = h("div.picker", {}, h("div.entry", {}, this.input, parts.actions), parts.classes);
    this.root = h(
      "div.root",
      {
        tabindex: -1,
        // JupyterLab hears keys before their target does, unless this is set.
        "data-lm-suppress-shortcuts": "true",
        onkeydown: (event) => this.onKey(event),
        onkeyup: (event) => event.stopPropagation(),
        onkeypress: (event) => event.stopPropagation(),
        onclick: (event) => this.onClick(event),
        onfocusin: () => this.post({ do: "poll" }), // other cells may have run
      },
      h("div.header", {}, parts.tabs, parts.progress),
      parts.notices,
      h(
        "div.body",
        {},
        h("div.main", {}, parts.context, parts.stage, parts.message, this.picker),
        h(
          "div.side",
          {},
          h("div.heading", {}, "Classes"),
          parts.counts,
          h("div.heading", {}, "Answers"),
          this.search,
          parts.listed,
          parts.saved,
        ),
      ),
    );
    this.el.append(this.root);
  }

  // What the user does

  post(message) {
    try {
      this.model.send(message);
    } catch {
      this.isSlow = true; // the kernel is gone
      this.draw();
    }
  }

  send(message) {
    this.waitingFor = `${this.id}-${++this.sent}`;
    [this.hint, this.cursor, this.renaming] = ["", null, null];
    this.post({ ...message, id: this.waitingFor });
    clearTimeout(this.slowTimer);
    this.slowTimer = setTimeout(() => {
      this.isSlow = true;
      this.draw();
    }, SLOW_MS);
    this.draw();
  }

  /** Send an answer, unless it cannot be meant for the row that is now on show. */
  commit(message, event) {
    const key = event.key ?? "click";
    const isBounce = key === this.last.key && event.timeStamp - this.last.time < BOUNCE_MS;
    if (event.repeat || event.detail > 1 || isBounce || this.waitingFor) return;
    this.last = { key, time: event.timeStamp };
    this.input.value = "";
    this.send(message);
  }

  answer(message, event) {
    if (this.card) this.commit({ ...message, turn: this.card.turn }, event);
  }

  pick(name, event) {
    if (this.isChoosingTarget) this.commit({ do: "find", name }, event);
    else this.answer({ do: "answer", name }, event);
  }

  undo(event) {
    if (this.state.canUndo) this.commit({ do: "undo" }, event);
  }

  create(event) {
    const name = this.input.value.trim();
    if (name) return this.answer({ do: "create", name }, event);
    this.say("Type the new class's name first.");
  }

  say(hint) {
    this.hint = hint;
    this.draw();
  }

  /** The classes on offer, and the name of the one that Enter picks. */
  options() {
    const typed = this.input.value.trim();
    const classes = typed ? matching(this.state.classes, typed) : this.state.classes;
    const first = typed ? classes[0]?.name : this.card?.default;
    const isReached = classes.some(({ name }) => name === this.cursor);
    return { classes, chosen: isReached ? this.cursor : (first ?? null) };
  }

  onKey(event) {
    if (event.key !== "Tab") event.stopPropagation();
    if (event.isComposing) return;
    const isOurs = event.target === this.input || event.target === this.root;
    if (isOurs && this.act(event) !== false) event.preventDefault();
    else if (event.key === "Escape") {
      this.renaming = null;
      this.draw();
      this.focus();
    }
  }

  /** Do what a key means; return false if it is just typing. */
  act(event) {
    const { key } = event;
    const typed = this.input.value.trim();
    const { classes, chosen } = this.options();
    // With a tenth class, a digit may be the start of a number, which Enter ends.
    const areDigits = this.state.classes.every((each) => !(each.key?.length > 1));
    const shortcut = areDigits && this.state.classes.find((each) => each.key === key);
    if (key === "Enter") {
      if (event.shiftKey) this.create(event);
      else if (chosen !== null) this.pick(chosen, event);
      else if (typed) this.say(`No class matches. Shift+Enter makes “${typed}” a new class.`);
      else if (this.card) this.say("Type or click a class.");
    } else if (event.ctrlKey || event.metaKey || event.altKey) {
      if (key !== "z" || typed) return false;
      this.undo(event);
    } else if (key === "ArrowDown" || key === "ArrowUp") {
      const at = classes.findIndex(({ name }) => name === chosen);
      const next = key === "ArrowDown" ? at + 1 : Math.max(at, 0) - 1;
      this.cursor = classes.at(next % classes.length)?.name;
      this.draw();
    } else if (key === "PageDown" || key === "PageUp") {
      const { stage } = this.parts;
      stage.scrollBy(0, (key === "PageDown" ? 0.8 : -0.8) * stage.clientHeight);
    } else if (key === "Escape") {
      if (!typed) this.el.parentElement?.closest("[tabindex]")?.focus();
      this.input.value = "";
      this.say("");
    } else if (this.input.value) return false;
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
    (this.picker.hidden ? this.root : this.input).focus({ preventScroll: true });
  }

  // Drawing

  update() {
    if (!this.waitingFor || this.state.handled === this.waitingFor) {
      clearTimeout(this.slowTimer);
      [this.waitingFor, this.isSlow] = [null, false];
    }
    this.draw();
    // One poll at a time, so that they cannot pile up behind a running cell.
    clearTimeout(this.pollTimer);
    if (this.state.isBusy) this.pollTimer = setTimeout(() => this.post({ do: "poll" }), POLL_MS);
  }

  /** Draw a part again only if its data has changed, which keeps focus and scrolling. */
  part(name, data, make) {
    const text = JSON.stringify(data);
    if (this.drawn.get(name) === text) return false;
    this.drawn.set(name, text);
    fill(this.parts[name], make());
    return true;
  }

  draw() {
    const { state, card, root } = this;
    const focused = () => root.getRootNode().activeElement;
    const hadFocus = root.contains(focused());
    this.paint();
    root.dataset.turn = card?.turn ?? "";
    root.setAttribute("aria-busy", Boolean(this.waitingFor));
    // While the next row is on its way, the keys must have somewhere to go.
    const isComing = state.isBusy && ["label", "find", "check"].includes(state.mode);
    this.picker.hidden = !(card || isComing || this.isChoosingTarget);
    this.drawHeader();
    this.drawStage();
    this.drawPicker();
    this.drawSide();
    const isLost = !root.contains(focused()) || focused() === root;
    if (hadFocus && (isLost || (this.picker.hidden && this.picker.contains(focused()))))
      this.focus();
  }

  paint() {
    if (this.el.isConnected) this.root.classList.toggle("sl-dark", isDark(this.el));
  }

  drawHeader() {
    const { mode, nLabeled, nRows, nSkipped, isBusy, notices } = this.state;
    this.part("tabs", mode, () =>
      Object.entries(MODES).map(([each, [name, title]]) =>
        h(
          "button.tab",
          {
            title,
            "aria-pressed": String(each === mode),
            onclick: () => this.send({ do: "switch", mode: each }),
          },
          name,
        ),
      ),
    );
    this.part("progress", [nLabeled, nSkipped, isBusy], () => [
      h(isBusy ? "span.activity.busy" : "span.activity", {}, isBusy ? "Learning" : ""),
      h(
        "span",
        {},
        h("b", {}, number(nLabeled)),
        ` of ${number(nRows)} labeled`,
        nSkipped > 0 && `, ${number(nSkipped)} skipped`,
      ),
    ]);
    this.part(
      "notices",
      notices,
      () =>
        notices.length > 0 && [
          h(
            "div",
            { role: "alert" },
            notices.map((text) => h("div", {}, text)),
          ),
          h("button.button", { onclick: () => this.send({ do: "dismiss" }) }, "Dismiss"),
        ],
    );
  }

  drawStage() {
    const { state, card } = this;
    const { mode, target, remaining, nToAudit, isBusy, report, problem, canUndo } = state;
    this.part("context", [mode, target, remaining, nToAudit, card?.turn], () => [
      h("span", {}, this.context()),
      card && h("span.row", {}, `Row ${card.row}`),
    ]);
    const data = card ? card.turn : [mode, target, isBusy, report, problem, nToAudit, canUndo];
    if (this.part("stage", data, () => (card ? this.content() : this.interlude())))
      this.parts.stage.scrollTop = 0;
    this.parts.stage.classList.toggle("sl-tall", this.picker.hidden);
  }

  context() {
    const { mode, target, remaining, nToAudit } = this.state;
    if (mode === "audit" && this.card)
      return `${number(nToAudit)} random rows to go. No proposal is shown, since it would sway you.`;
    if (mode !== "find" || target === null) return MODES[mode][1];
    const left =
      remaining &&
      `: ${number(remaining.found)} found; about ${number(remaining.estimate)} left, probably at most ${number(remaining.high)}`;
    return ["Finding ", className(target), left];
  }

  content() {
    const { text, fields, image } = this.card;
    if (image) {
      const sharpen = ({ target }) =>
        target.classList.toggle("sl-pixels", target.naturalHeight < 100);
      return h("img.image", { src: image, alt: `Row ${this.card.row}`, onload: sharpen });
    }
    if (fields)
      return h(
        "div.fields",
        {},
        fields.map(([name, value]) =>
          h(
            "div",
            {},
            h("div.field", { dir: "auto" }, name),
            h("div.value", { dir: "auto" }, value),
          ),
        ),
      );
    return text.trim()
      ? h("div.text", { dir: "auto" }, text)
      : h("div.note", {}, "This text is empty.");
  }

  /** What stands in place of a row. */
  interlude() {
    const { mode, isBusy, report, problem, nToAudit, canUndo } = this.state;
    const button = (name, onclick) => h("button.button", { onclick }, name);
    const undo = canUndo && mode !== "report" && button("Undo", (event) => this.undo(event));
    const note = (text, ...buttons) =>
      h("div.note", {}, h("div", {}, text), h("div.actions", {}, ...buttons));
    if (this.isChoosingTarget) return note("Which class do you want to find? Pick it below.");
    if (mode !== "audit" && mode !== "report") {
      if (isBusy) return note("Choosing rows…");
      return note(
        problem || (mode === "check" ? "No label is left to check." : "Every row has an answer."),
        undo,
      );
    }
    if (isBusy) return note("Working out the model…");
    const draws = nToAudit
      ? button(`Go on with the audit: ${number(nToAudit)} rows`, () =>
          this.send({ do: "switch", mode: "audit" }),
        )
      : AUDIT_SIZES.map((size) =>
          button(`Audit ${size} rows`, () => this.send({ do: "draw", size })),
        );
    if (!report)
      return note(
        "Only random rows can tell how good the model is. More rows give narrower intervals.",
        draws,
      );
    const cells = (tag) => (row) =>
      h(
        "tr",
        {},
        row.map((cell) => h(tag, {}, h("bdi", {}, cell))),
      );
    const table = ([head, ...rows]) => h("table", {}, cells("th")(head), rows.map(cells("td")));
    const blocks = report.map((block) =>
      Array.isArray(block) ? table(block) : h("div", {}, block),
    );
    return [h("div.report", {}, blocks), h("div.actions", {}, draws, undo)];
  }

  drawPicker() {
    const { state, card, input } = this;
    const { classes, chosen } = this.options();
    const typed = input.value.trim();
    const isNew =
      Boolean(typed && card) &&
      !state.classes.some(({ name }) => name.toLowerCase() === typed.toLowerCase());
    const isAnswered = card && (card.label !== null || card.isSkipped);
    input.placeholder = state.classes.length
      ? "Type a class"
      : "Type the first class, then Shift+Enter";
    this.part("actions", [Boolean(card), isAnswered, state.canUndo], () => [
      isAnswered &&
        h(
          "button.button",
          {
            title: "Remove this row's answer",
            onclick: (event) => this.answer({ do: "takeBack" }, event),
          },
          "Take back",
        ),
      h(
        "button.button",
        { disabled: !state.canUndo, onclick: (event) => this.undo(event) },
        kbd("←"),
        "Undo",
      ),
      h(
        "button.button",
        { disabled: !card, onclick: (event) => this.answer({ do: "skip" }, event) },
        "Skip",
        kbd("→"),
      ),
    ]);
    const option = ({ name, key }, at) =>
      h(
        "button.option",
        {
          id: `${this.id}-${at}`,
          role: "option",
          tabindex: -1,
          "aria-selected": String(name === chosen),
          onclick: (event) => this.pick(name, event),
        },
        key && key !== name && kbd(key),
        className(name),
      );
    const keys = classes.map(({ name, key }) => [name, key]);
    const isRedrawn = this.part("classes", [keys, chosen, typed, isNew], () => [
      ...classes.map(option),
      isNew &&
        h(
          "button.option.new",
          { role: "option", tabindex: -1, onclick: (event) => this.create(event) },
          "New class",
          className(typed),
          kbd("Shift+Enter"),
        ),
    ]);
    const list = this.parts.classes;
    const selected = list.querySelector("[aria-selected=true]");
    input.setAttribute("aria-activedescendant", selected?.id ?? "");
    if (isRedrawn && selected)
      list.scrollTop = selected.offsetTop - list.clientHeight / 2 + selected.offsetHeight / 2;

    const slow =
      this.isSlow &&
      "Not saved yet: the kernel is busy or has stopped. If it has stopped, run the cells again.";
    const warning = slow || this.hint || state.error || (card && state.problem);
    this.parts.message.classList.toggle("sl-warning", Boolean(warning));
    this.part("message", [warning, card?.turn, chosen], () => warning || this.advice(chosen));
  }

  advice(chosen) {
    const { card } = this;
    if (!card) return [];
    const { label, proposal } = card;
    const guess = proposal && [
      "The model says ",
      className(proposal.name),
      ` (${percent(proposal.chance)}). `,
    ];
    const now =
      label !== null
        ? ["Labeled ", className(label), ". "]
        : card.isSkipped && ["Skipped before. "];
    const enter = chosen !== null && [
      kbd("Enter"),
      chosen === label ? " keeps " : " gives ",
      className(chosen),
    ];
    const isAlone = this.state.mode === "find" && this.state.classes.length === 1;
    return [
      now,
      guess,
      enter,
      isAlone && "Give the rest a class too, such as “other”: a skipped row may be a find.",
    ].flat();
  }

  drawSide() {
    const { listed, file } = this.state;
    const classes = [...this.state.classes].sort((a, b) => b.count - a.count);
    const most = Math.max(1, ...classes.map(({ count }) => count));
    const row = ({ name, count }) => {
      if (name === this.renaming) return this.renameForm(name);
      const rename = () => {
        this.renaming = name;
        this.draw();
        this.parts.counts.querySelector("input").select();
      };
      return h(
        "button.count",
        {
          title: `Rename or merge “${name}”`,
          style: `--share: ${(100 * count) / most}%`,
          onclick: rename,
        },
        className(name),
        h("span.pencil", { "aria-hidden": "true" }, "✎"),
        h("span", {}, number(count)),
      );
    };
    this.part("counts", [classes, this.renaming], () =>
      classes.length ? classes.map(row) : h("div.empty", {}, "None yet"),
    );
    const answer = ({ row, text, label, isSkipped }) =>
      h(
        "button.answer",
        { title: text, onclick: () => this.send({ do: "revisit", row }) },
        h("span.preview", { dir: "auto" }, text),
        label !== null ? className(label) : isSkipped && h("i", {}, "skipped"),
      );
    this.part("listed", listed, () =>
      listed.length ? listed.map(answer) : h("div.empty", {}, "None"),
    );
    this.part("saved", file, () =>
      file
        ? ["Saved in ", className(file)]
        : h("span.warning", {}, "Not saved to a file: pass path="),
    );
  }

  /** The button says "Merge" whenever that is what the name would do. */
  renameForm(name) {
    const button = h("button.button", { type: "submit" }, "Rename");
    const oninput = () => {
      const to = input.value.trim();
      button.textContent =
        to !== name && this.state.classes.some((each) => each.name === to) ? "Merge" : "Rename";
    };
    const input = h("input.input", {
      value: name,
      dir: "auto",
      "aria-label": `New name of ${name}`,
      oninput,
    });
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
    // The theme can be read only once the widget is on the page, and may change later.
    const paint = () => view.paint();
    const onPage = new ResizeObserver(paint);
    const onTheme = new MutationObserver(paint);
    onPage.observe(view.root);
    for (const each of [document.documentElement, document.body])
      onTheme.observe(each, { attributes: true });
    update();
    return () => {
      model.off("change:_state", update);
      for (const observer of [onPage, onTheme]) observer.disconnect();
      for (const timer of [view.pollTimer, view.slowTimer, view.searchTimer]) clearTimeout(timer);
    };
  },
};
