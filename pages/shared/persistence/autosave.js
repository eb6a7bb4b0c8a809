// The browser's half of autosave.py. It is appended to storage.js, whose functions it uses.

const ASK_AGAIN_MS = 20000; // sooner would interrupt a slow first run, and blank its widgets
const WATCH_MS = 1000;

// Shared by the component's instances.
const page = (window.metadidAutosave ??= { parts: {}, written: new Set(), lost: false });

// Returns this tab's stored work, or a later version from another tab. A new tab gets the most recent review.
function workForThisTab() {
  const kept = parsed(sessionStorage.getItem(TAB));
  const tab = kept.slot ? { record: kept } : kept; // the first release kept a bare record
  const all = records();
  if (!tab.record) return { record: all[0] };
  const own = all.find(({ slot }) => slot === tab.record.slot);
  const later = all.find(({ review, time }) => review === tab.record.review && time > tab.record.time);
  if (own ?? later) return { ...tab, record: own ?? later, listed: true };
  return { ...tab, unkept: tab.listed };
}

// Sends the stored work to a new session.
function restore({ setStateValue }) {
  let found = { storage: "full", tab: {} };
  try {
    found = isOff() ? { storage: "off", tab: {} } : { storage: "on", tab: workForThisTab() };
  } catch {
    // Storage is forbidden.
  }
  // This is a state value, because Streamlit drops trigger values when the page changes, as it does after a
  // deep link.
  const answer = () => setStateValue("answer", { ...found, phone: innerWidth <= 640 });
  answer();
  const timer = setInterval(answer, ASK_AGAIN_MS); // the connection may drop on the way
  return () => clearInterval(timer);
}

const withData = (record) => ({ ...record, data: page.parts[record.data] });

// Any tab can rename a review, so a record takes its title from the one that it replaces.
function write({ record, replaces, series }) {
  if (page.written.has(record.slot)) return;
  const replaced = slots().filter((slot) => slot === replaces || slot.startsWith(series));
  const title = storedTitle(replaced[0]) ?? record.title;
  localStorage.setItem(record.slot, JSON.stringify({ ...withData(record), title }));
  page.written.add(record.slot);
  replaced.filter((slot) => slot !== record.slot).forEach((slot) => localStorage.removeItem(slot));
}

const storedTitle = (slot) => parsed(localStorage.getItem(slot)).title;

// Returns the open review's new title, once, if another tab has renamed it.
function newTitle({ slot, title: known }) {
  const title = page.storage === "on" && storedTitle(slot);
  if (!title || title === known || page.reported === slot + title) return undefined;
  page.reported = slot + title;
  return { slot, title };
}

// Stores this tab's record and drafts for a reload, leaving out the imported file if it does not fit.
function writeTab(tab) {
  const keep = (attachment) =>
    sessionStorage.setItem(TAB, JSON.stringify({ ...tab, record: withData(tab.record), attachment }));
  try {
    keep(page.parts[tab.attachment]);
  } catch {
    keep(""); // the import will ask for its file again
  }
}

// The large parts arrive separately, so nothing is written until they are there.
function save() {
  const { tab, writes } = page.work ?? {};
  const needed = tab && [tab.attachment, tab.record.data, ...writes.map(({ record }) => record.data)];
  if (!needed?.every((name) => name in page.parts)) return;
  try {
    page.storage = isOff() ? "off" : "on";
    if (page.storage === "off") return sessionStorage.removeItem(TAB);
    writeTab(tab);
    writes.forEach(write);
  } catch {
    page.storage = "full";
  }
}

// Receives the large texts, which Streamlit sends again only when they change.
function hold({ data }) {
  page.parts = data.parts;
  save();
}

// Stores each run's work, and tells the server of a renamed review, a change in storage or a restart.
function keep({ data, setTriggerValue }) {
  page.work = data;
  if (data.heard !== page.heard) page.lost = false;
  page.heard = data.heard;

  const report = (renamed) => setTriggerValue("answer", { storage: page.storage ?? data.storage, renamed });
  const differs = () => page.storage && page.storage !== data.storage;
  const update = () => {
    save();
    const renamed = newTitle(data.tab.record);
    if (renamed || differs()) report(renamed);
  };
  // After a server restart Streamlit leaves an idle page as it is, with dead buttons. A rerun restores it.
  const watch = async () => {
    const launch = await fetch("launch").then((reply) => reply.ok && reply.text(), () => false);
    if (!launch) return;
    page.lost ||= launch !== (page.launch ?? launch);
    page.launch = launch;
    if (page.lost || differs()) report();
  };

  update();
  if (!page.launch) watch();
  const timer = setInterval(watch, WATCH_MS);
  const stopListening = onChange(update);
  return () => {
    clearInterval(timer);
    stopListening();
  };
}

// Streamlit runs a component again when its data change, and tidies up only after the last run.
export default (component) => {
  const { task } = component.data;
  page[`stop ${task}`]?.();
  return (page[`stop ${task}`] = { restore, keep, hold }[task](component));
};
