// Prevents two ways in which Streamlit's table editor loses typing. Neither can be fixed from Python.

const REPORT_MS = 400;
const SETTLE_MS = 500;
const PATIENCE_MS = 3000;
const KEY_CODES = { Enter: 13, Tab: 9, Backspace: 8, Escape: 27, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40 };

const inGrid = (target) => target.closest?.(".st-key-grid");
const isEditor = (target) => target.matches?.("textarea.gdg-input");

// The editor reports an edit after a pause, and drops it if the screen changes first, so clicks are delayed.
function waitForEdits() {
  let due = 0;
  let timer;
  const touched = ({ target }) => {
    if (!inGrid(target) && !isEditor(target)) return;
    due = performance.now() + REPORT_MS;
    // Meanwhile, style.css keeps another outcome from being chosen.
    document.body.classList.add("edit-waiting");
    clearTimeout(timer);
    timer = setTimeout(() => document.body.classList.remove("edit-waiting"), REPORT_MS);
  };
  for (const kind of ["keydown", "pointerup"]) addEventListener(kind, touched, true);
  addEventListener("pointerdown", () => touched({ target: document.activeElement }), true);
  const hold = (event) => {
    const control = event.target.closest?.("a, .st-key-toolbar button");
    if (!control || !event.isTrusted || performance.now() >= due) return;
    event.preventDefault();
    event.stopPropagation();
    setTimeout(() => control.click(), REPORT_MS);
  };
  addEventListener("click", hold, true);
}

// A cell's editor opens and closes some frames after the key, and keys that come meanwhile vanish. Nor does typing
// open a pinned cell, as the study's name is. So keys wait in line here, and each is handed over when it can be taken.
function queueKeys() {
  const line = [];
  const focus = () => document.activeElement;
  const editing = () => document.querySelector("textarea.gdg-input");
  const inTable = () => inGrid(focus()) && focus().matches("canvas, td");
  const onCell = () => inTable() && !editing();
  const onText = () => focus().ariaReadOnly === "false" && focus().ariaColIndex > 2; // past the tick and the glyph
  const frame = () => new Promise(requestAnimationFrame);

  async function until(ready, patience = PATIENCE_MS) {
    const deadline = performance.now() + patience;
    // Frames are counted too, since a busy computer can spend all the time on one.
    for (let frames = 0; !ready() && (frames < 10 || performance.now() < deadline); frames++) await frame();
    return ready();
  }

  // Whether the table took the key.
  const press = ({ key, shiftKey }) =>
    !focus().dispatchEvent(
      new KeyboardEvent("keydown", { key, shiftKey, keyCode: KEY_CODES[key], bubbles: true, cancelable: true }),
    );

  async function open(stroke) {
    if (!press(stroke)) {
      if (!(await until(onText, SETTLE_MS))) return;
      press({ key: "Enter" });
    }
    if (!(await until(editing))) return;
    await frame(); // it places the caret after it has the focus
    editing()?.focus();
    editing()?.select();
    document.execCommand("insertText", false, stroke.key);
  }

  async function hand(stroke) {
    const printable = stroke.key.length === 1;
    editing()?.focus(); // a redraw of the table can take it away
    if (!editing()) {
      if (printable && stroke.key !== " ") return open(stroke);
      press(stroke);
      if (stroke.key === "Enter") await until(editing, SETTLE_MS);
    } else if (printable) return document.execCommand("insertText", false, stroke.key);
    else if (stroke.key === "Backspace") return document.execCommand("delete");
    else {
      // Each key leaves the editor a timer, which would close it without its text if it ran after this one.
      await new Promise((done) => setTimeout(done));
      editing()?.focus();
      if (press(stroke)) await until(onCell);
    }
    await frame();
  }

  async function work() {
    try {
      for (; line.length && (await until(() => editing() || onCell())); line.shift()) await hand(line[0]);
    } finally {
      line.length = 0;
    }
  }

  const take = (event) => {
    const { key = "", shiftKey } = event;
    if (!event.isTrusted || event.isComposing || event.ctrlKey || event.metaKey) return;
    const closes = editing() && (isEditor(focus()) || inTable()) && !shiftKey && !event.altKey && (key === "Enter" || key === "Tab");
    const opens = inTable() && key.length === 1 && (key !== " " || editing());
    if (!(line.length ? key.length === 1 || key in KEY_CODES : closes || opens)) return;
    event.preventDefault();
    event.stopPropagation();
    if (line.push({ key, shiftKey }) === 1) work();
  };
  addEventListener("keydown", take, true);
}

export default () => {
  if (window.metadidGrid) return;
  window.metadidGrid = true;
  waitForEdits();
  queueKeys();
};
