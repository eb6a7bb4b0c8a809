// Where the browser keeps things; workspace.py describes a record.
// localStorage has a record of each review. sessionStorage has this tab's record and drafts, for a reload.

const PREFIX = "metadid:work:";
const TAB = "metadid:tab";
const OFF = "metadid:off";
// Raised in the tab that made the change, as "storage" is in the others.
const CHANGED = "metadid:changed";

function parsed(text) {
  try {
    return JSON.parse(text) ?? {};
  } catch {
    return {}; // the server reports it as damaged
  }
}

function slots() {
  return Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
}

// Returns every stored record, the latest first.
function records() {
  return slots()
    .map((slot) => ({ time: 0, title: "A damaged copy", ...parsed(localStorage.getItem(slot)), slot }))
    .sort((a, b) => b.time - a.time);
}

function isOff() {
  return localStorage.getItem(OFF) !== null;
}

function announce() {
  dispatchEvent(new Event(CHANGED));
}

// Calls the listener when any tab changes the storage, and returns a function that stops listening.
function onChange(listener) {
  for (const kind of ["storage", CHANGED]) addEventListener(kind, listener);
  return () => ["storage", CHANGED].forEach((kind) => removeEventListener(kind, listener));
}
