// Two ways in which the table would lose what is typed, and which Python cannot reach.

const REPORT_MS = 400;
const SETTLE_MS = 500;

const inGrid = (target) => target.closest?.(".st-key-grid");
const isEditor = (target) => target.matches?.("textarea.gdg-input");

// It reports an edit after a pause, and drops it if the screen changes first. So links and buttons wait.
function waitForEdits() {
  let due = 0;
  const touched = ({ target }) => {
    if (inGrid(target) || isEditor(target)) due = performance.now() + REPORT_MS;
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

// It ignores typing on a pinned cell, as the study's name is. So this opens the cell and hands it the keys.
function typeIntoNames(isName) {
  let keys = null;
  const press = (target, key) => target.dispatchEvent(new KeyboardEvent("keydown", { key, keyCode: key === "Tab" ? 9 : 13, bubbles: true }));

  // The focus reaches the selected cell a moment after a click.
  function open(deadline) {
    if (isName(document.activeElement)) press(document.activeElement, "Enter");
    else if (performance.now() < deadline) return setTimeout(open, 20, deadline);
    const waiting = keys;
    setTimeout(() => keys === waiting && (keys = null), SETTLE_MS);
  }

  const hold = (event) => {
    if (!keys || !event.isTrusted || event.ctrlKey || event.metaKey) return;
    if (event.key === "Backspace") keys.pop();
    else if (event.key.length === 1 || ["Enter", "Tab"].includes(event.key)) keys.push(event.key);
    event.preventDefault();
    event.stopPropagation();
  };
  // Only a key that the table did not take gets this far.
  const ignored = (event) => {
    const printable = event.key?.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey;
    if (!printable || !inGrid(event.target) || event.target.matches("input")) return;
    keys = [event.key];
    open(performance.now() + SETTLE_MS);
  };
  const opened = ({ target }) => {
    if (!keys || !isEditor(target)) return;
    setTimeout(() => {
      const end = keys.findIndex((key) => key.length > 1);
      const [text, last] = end < 0 ? [keys.join("")] : [keys.slice(0, end).join(""), keys[end]];
      keys = null;
      target.select();
      document.execCommand("insertText", false, text);
      if (last) setTimeout(press, 0, target, last);
    });
  };
  addEventListener("keydown", hold, true);
  addEventListener("keydown", ignored);
  addEventListener("focusin", opened, true);
}

export default () => {
  if (window.metadidGrid) return;
  window.metadidGrid = true;
  waitForEdits();
  typeIntoNames((cell) => inGrid(cell) && cell.ariaColIndex === "3"); // after the tick and the glyph
};
