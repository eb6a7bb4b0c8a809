// The browser's half of autosave.py. A record is { slot, time, own, title, data, settings }.
// sessionStorage has this tab's record, for a reload. localStorage has recent ones, for a new tab.

const PREFIX = "metadid:work:";
const TAB = "metadid:tab";
const OFF = "metadid:off";
const MOST = { own: 8, example: 1 };
const GRID_PAUSE_MS = 400;
const ASK_AGAIN_MS = 20000; // sooner would interrupt a slow first run, and blank its widgets

// Shared by the component's instances.
const page = (window.metadidAutosave ??= {});

// The grid reports an edit after a pause, and drops it if the screen changes first. So links wait for it.
function letGridReport() {
  let due = 0;
  const touched = ({ target }) => {
    if (target.closest?.("[data-testid=stDataFrame], .gdg-input")) due = performance.now() + GRID_PAUSE_MS;
  };
  for (const kind of ["keydown", "pointerup"]) addEventListener(kind, touched, true);
  const hold = (event) => {
    const link = event.target.closest?.("a");
    if (!link || performance.now() >= due) return;
    event.preventDefault();
    event.stopPropagation();
    setTimeout(() => link.click(), GRID_PAUSE_MS);
  };
  addEventListener("click", hold, true);
  return true;
}
page.linksWait ??= letGridReport();

function parse(text, slot) {
  try {
    return { slot, time: 0, ...JSON.parse(text) };
  } catch {
    return { slot, time: 0 }; // the server reports it as damaged
  }
}

function records() {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => parse(localStorage.getItem(key), key))
    .sort((a, b) => b.time - a.time);
}

const same = (a, b) => a?.data === b?.data && a?.settings === b?.settings;

function restore({ setStateValue }) {
  let off = false;
  try {
    off = sessionStorage.getItem(OFF) !== null;
    const mine = sessionStorage.getItem(TAB);
    page.record = off ? undefined : mine ? parse(mine) : records()[0];
    if (page.record) sessionStorage.setItem(TAB, JSON.stringify(page.record));
  } catch {
    // Storage is forbidden. The first change will say so.
  }
  // Not a trigger: Streamlit drops those when the page changes, as it does after a deep link.
  const answer = () => setStateValue("answer", { off, record: page.record ?? null });
  answer();
  // The connection may drop on the way. But a second answer must not cut the first screen short.
  const idle = () => document.querySelector("[data-test-script-state=notRunning]");
  const timer = setInterval(() => idle() && answer(), ASK_AGAIN_MS);
  return () => clearInterval(timer);
}

// After a server restart Streamlit leaves an idle page as it is, with dead buttons. A rerun restores it.
function watch({ setTriggerValue }) {
  const app = document.querySelector("[data-testid=stApp]");
  const observer = new MutationObserver(() => {
    if (app.dataset.testConnectionState === "CONNECTED") setTriggerValue("answer", true);
  });
  observer.observe(app, { attributeFilter: ["data-test-connection-state"] });
  return () => observer.disconnect();
}

function write(work) {
  const last = page.record;
  // An example never replaces the user's own data, and a tab never replaces what another tab wrote.
  const continues = last?.own === work.own && parse(localStorage.getItem(last.slot)).time === last.time;
  const slot = continues ? last.slot : PREFIX + Math.random().toString(36).slice(2);
  const record = { ...work, slot, time: Date.now() };
  const text = JSON.stringify(record);
  sessionStorage.setItem(TAB, text);
  localStorage.setItem(slot, text);
  page.record = record;
  if (continues) return;
  records()
    .filter((other) => other.slot !== slot && other.own === work.own)
    .filter((other, at) => same(other, record) || at + 1 >= MOST[work.own ? "own" : "example"])
    .forEach((other) => localStorage.removeItem(other.slot));
}

// The two parts arrive separately, and are written only when they belong together.
function save() {
  const { data, settings } = page;
  if (!data || data.revision !== settings?.revision) return;
  const work = { own: data.own, title: data.title, data: data.text, settings: settings.text };
  try {
    sessionStorage.removeItem(OFF);
    if (!same(work, page.record)) write(work);
    page.alert.hidden = true;
  } catch {
    page.alert.hidden = false;
  }
}

function keepData({ data }) {
  page.data = data;
  save();
}

function keepSettings({ data, parentElement }) {
  page.settings = data;
  page.alert = parentElement.querySelector("[role=alert]");
  save();
}

// A copy that could not be restored may be from a newer release, so new work goes beside it.
function setAside() {
  page.record = undefined;
}

function forget() {
  page.record = page.data = page.settings = undefined;
  try {
    records().forEach((record) => localStorage.removeItem(record.slot));
    sessionStorage.removeItem(TAB);
    sessionStorage.setItem(OFF, "");
  } catch {
    // Storage is forbidden, so nothing was kept.
  }
}

function listEarlier({ parentElement, setTriggerValue }) {
  const item = (record) => {
    const when = new Date(record.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const button = document.createElement("button");
    button.textContent = `Reopen ${record.title}, ${when}`;
    button.onclick = () => setTriggerValue("answer", { record });
    return button;
  };
  const show = () => {
    const others = records().filter((record) => record.own && record.slot !== page.record?.slot);
    parentElement.querySelector("nav").replaceChildren(...others.map(item));
  };
  const timer = setTimeout(show, 100); // after this run's work has been written
  return () => clearTimeout(timer);
}

export default (component) =>
  ({ restore, watch, keepData, keepSettings, setAside, forget, listEarlier })[component.data.task](component);
