// The browser's half of widget.py.

const MARKUP = `
  <div>
    <label></label>
    <button type="button" aria-expanded="false">?</button>
    <input type="text" autocomplete="off" spellcheck="false" enterkeyhint="done" maxlength="60">
  </div>
  <input type="range" min="0" step="1">
  <p class="help" hidden></p>
  <p class="refusal" role="alert"></p>`;

// How long the hand must rest before the script runs, at a position that has a frame and at one that has none.
const [RESTING_MS, PASSING_MS] = [600, 150];
const SIDEWAYS_PX = 16; // more than a finger drifts before a browser starts to scroll

let moves = 0; // the sequence number of the last move, on any slider
let lastDragged = null;

// The page belongs to Streamlit, so a frame's words go into copies, which hide their originals until the next run.
const COPY = "slider-frame";
const dropCopies = () => document.querySelectorAll(`.${COPY}`).forEach((copy) => copy.remove());

function copyOf(key) {
  const [original, made] = document.getElementsByClassName(`st-key-${key}`);
  if (made || !original) return made;
  const copy = original.cloneNode(true);
  copy.classList.add(COPY);
  original.after(copy);
  return copy;
}

// Shows a frame's chart rows and paragraphs. A table is null if it is the same as in `known`, and a row holds only the
// fields in which it differs from the one before.
function paint({ paragraphs, tables }, known) {
  for (const [key, own] of Object.entries(tables)) {
    const detail = (known[key] ??= {});
    for (const [name, rows] of Object.entries(own)) {
      let last = {};
      if (rows) detail[name] = rows.map((row) => (last = { ...last, ...row }));
    }
    dispatchEvent(new CustomEvent(`frame_${key}`, { detail }));
  }
  for (const [key, texts] of Object.entries(paragraphs)) {
    copyOf(key)?.querySelectorAll("h3, h4, p").forEach((place, at) => {
      if (at >= texts.length || place.textContent === texts[at]) return;
      // Replacing the text node would make the browser match the page's styles again.
      if (place.childNodes.length === 1 && place.firstChild instanceof Text) place.firstChild.data = texts[at];
      else place.textContent = texts[at];
    });
  }
}

addEventListener("metadid:drawn", ({ detail: heard }) => {
  if (lastDragged && heard < lastDragged.sent.number) return;
  dropCopies();
  lastDragged?.resume();
});

class Slider {
  gesture = null; // from the first move of a drag, or of a held key, until its release
  sent = { number: 0 };
  socket = null; // brings the frames of a drag, between one run of the script and the next
  waiting = false; // for a run of the script
  touched = null; // where a finger came down, until it proves to be a tap or a drag

  constructor(parent) {
    this.root = Object.assign(document.createElement("div"), { className: "slider", innerHTML: MARKUP });
    parent.append(this.root);
    [this.label, this.ask, this.box, this.range, this.help, this.refusal] =
      this.root.querySelectorAll("label, button, input, p");
    const { range, box } = this;

    range.oninput = () => (this.touched ? this.show() : this.move());
    // A browser moves the thumb to a finger at once, before it knows whether that finger is scrolling the page.
    range.onpointerdown = ({ pointerType, clientX }) => {
      this.touched = pointerType === "mouse" ? null : { at: range.value, x: clientX };
    };
    range.onpointermove = ({ clientX }) => Math.abs(clientX - this.touched?.x) > SIDEWAYS_PX && this.confirmTouch();
    range.onpointercancel = () => this.cancelTouch();
    range.onpointerup = () => (this.confirmTouch(), this.release());
    range.onkeydown = () => ([this.keyDown, this.touched] = [true, null]);
    range.onchange = () => this.keyDown || this.release(); // each repeat of a held key is a change
    range.onkeyup = range.onblur = range.ontouchend = () => this.release();

    box.onfocus = () => box.select();
    box.oninput = () => (this.typing = true);
    box.onblur = () => this.enter();
    box.onkeydown = ({ key }) => {
      if (key === "Enter") this.enter();
      if (key === "Escape") this.cancel();
    };
    this.ask.onclick = () => (this.ask.ariaExpanded = !(this.help.hidden = !this.help.hidden));
  }

  update({ data, setStateValue }) {
    if (data.owner !== this.data?.owner) {
      this.disconnect();
      Object.assign(this, { gesture: null, typing: false, sent: { number: 0 } });
    }
    Object.assign(this, { data, setStateValue });
    moves = Math.max(moves, data.heard);
    this.label.textContent = this.range.ariaLabel = data.title;
    this.box.ariaLabel = `Type a value for ${data.title}`;
    this.ask.ariaLabel = `About ${data.title}`;
    this.help.textContent = this.ask.title = data.help ?? "";
    this.ask.hidden = !data.help;
    this.range.disabled = this.box.disabled = data.disabled;
    // Until the server has received the last move, its value is out of date and must not move the thumb.
    if (this.gesture || data.heard < this.sent.number) return;
    this.offered = data;
    this.box.style.setProperty("--letters", Math.max(...data.texts.map((text) => text.length)));
    this.range.max = data.stops.length - 1;
    this.range.value = data.at;
    this.show(data.heard === this.sent.number ? data.refusal : null);
  }

  show(refusal) {
    const { range, box } = this;
    range.ariaValueText = this.offered.texts[range.value];
    range.style.setProperty("--share", range.value / range.max);
    this.refusal.textContent = refusal ? `${refusal} It is still ${range.ariaValueText}.` : "";
    if (this.typing) return;
    box.value = range.ariaValueText;
    if (document.activeElement === box) box.select();
  }

  get value() {
    return this.offered.stops[this.range.value];
  }

  // The touch was a tap or a sideways drag, so its move counts.
  confirmTouch() {
    const { touched } = this;
    this.touched = null;
    if (touched && touched.at !== this.range.value) this.move();
  }

  // The touch was scrolling the page, so the thumb goes back.
  cancelTouch() {
    if (!this.touched) return;
    this.range.value = this.touched.at;
    this.show();
  }

  move() {
    this.show();
    clearTimeout(this.rest);
    if (!this.gesture) Object.assign((lastDragged = this), { gesture: ++moves, waiting: false });
    if (!this.socket && !this.waiting) this.connect();
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(this.value);
  }

  // Asks for frames, starting at the thumb's position.
  connect() {
    const socket = (this.socket = new WebSocket(new URL(this.data.frames, location).href.replace("http", "ws")));
    const tables = {};
    let framed = false; // whether the last position had a frame
    socket.onopen = () => socket.send(this.value);
    socket.onclose = () => this.run();
    socket.onmessage = ({ data }) => {
      const [value, frame] = JSON.parse(data);
      // One position without a frame is not worth a run, since the hand may only be passing the default.
      if (!frame && !framed) return this.run();
      if ((framed = frame)) paint(frame, tables);
      if (value !== this.value) return;
      clearTimeout(this.rest);
      this.rest = setTimeout(() => this.run(), frame ? RESTING_MS : PASSING_MS);
    };
  }

  disconnect() {
    clearTimeout(this.rest);
    if (this.socket) Object.assign(this.socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.socket = null;
  }

  // Brings the whole screen up to the thumb's position.
  run() {
    this.disconnect();
    this.waiting = true;
    if (this.gesture) this.send({ value: this.value, gesture: this.gesture });
  }

  // Continues the drag after a run of the script has been drawn, whether or not this drag caused the run.
  resume() {
    this.disconnect();
    this.waiting = false;
    if (this.gesture && !(this.sent.gesture === this.gesture && this.sent.value === this.value)) this.connect();
  }

  release() {
    this.run();
    [this.gesture, this.keyDown] = [null, false];
  }

  enter() {
    const text = this.box.value.trim();
    if (!this.typing || !text) return this.cancel();
    this.typing = false;
    this.send({ text, gesture: ++moves });
  }

  cancel() {
    if (!this.typing) return;
    this.typing = false;
    this.show();
  }

  send(move) {
    this.sent = { ...move, number: ++moves, owner: this.data.owner };
    this.setStateValue("move", this.sent);
  }
}

// Streamlit runs this again whenever the data change.
export default (component) => {
  const parent = component.parentElement;
  (parent.slider ??= new Slider(parent)).update(component);
};
