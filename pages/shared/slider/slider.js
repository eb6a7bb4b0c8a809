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

const PASSING_MS = 150;
const SIDEWAYS_PX = 16; // more than a finger drifts before a browser starts to scroll

let moves = 0; // the sequence number of the last move, on any slider
let lastDragged = null;

// The page belongs to Streamlit, so a frame's words go into copies, which hide their originals until the next run.
const COPY = "slider-frame";
const dropCopies = () => document.querySelectorAll(`.${COPY}`).forEach((copy) => copy.remove());

const fetched = (address) => fetch(address).then((reply) => reply.json()).catch(() => null);

function copyOf(key) {
  const [original, made] = document.getElementsByClassName(`st-key-${key}`);
  if (made || !original) return made;
  const copy = original.cloneNode(true);
  copy.classList.add(COPY);
  original.after(copy);
  return copy;
}

// Shows a frame's chart rows and paragraphs.
function paint({ paragraphs, tables }) {
  for (const [key, detail] of Object.entries(tables)) dispatchEvent(new CustomEvent(`frame_${key}`, { detail }));
  for (const [key, texts] of Object.entries(paragraphs)) {
    copyOf(key)?.querySelectorAll("h3, p").forEach((place, at) => {
      if (at < texts.length && place.textContent !== texts[at]) place.textContent = texts[at];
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
  shown = null; // the position that the screen shows
  touched = null; // where a finger came down, until it proves to be a tap or a drag
  busy = false; // false, or what is being awaited: a "frame" or a "run"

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
    if (data.owner !== this.data?.owner) Object.assign(this, { gesture: null, typing: false, sent: { number: 0 } });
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
    if (!this.gesture) Object.assign((lastDragged = this), { gesture: ++moves, shown: null, busy: false });
    this.follow();
  }

  // Brings the screen up to the thumb's position: by a frame if there is one, and otherwise by a run of the script.
  async follow(missed = false) {
    const { gesture, value } = this;
    if (!gesture || this.busy || value === this.shown) return;
    this.busy = "frame";
    const frame = this.data.frames && (await fetched(`${this.data.frames}/${value}`));
    // The default value has a different layout. Dragging straight past it is not worth two runs of the
    // script.
    const passing = !frame && !missed && this.shown !== null && (await this.movesAwaySoon(value));
    if (gesture !== this.gesture) return;
    if (passing) {
      this.busy = false;
      return this.follow(true);
    }
    if (!frame) {
      this.busy = "run";
      return this.send({ value: this.value, gesture });
    }
    Object.assign(this, { shown: value, busy: false });
    this.follow(); // first, so that the server works while the browser draws
    paint(frame);
  }

  async movesAwaySoon(value) {
    if (value === this.value) {
      await new Promise((done) => {
        this.range.addEventListener("input", done, { once: true });
        setTimeout(done, PASSING_MS);
      });
    }
    return value !== this.value;
  }

  // Continues the drag after a run of the script has been drawn, whether or not this drag caused the run.
  resume() {
    this.shown = this.sent.gesture === this.gesture ? this.sent.value : null;
    if (this.busy === "run") this.busy = false;
    this.follow();
  }

  release() {
    if (this.gesture) this.send({ value: this.value, gesture: this.gesture });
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
