// "My reviews": the list of what this browser keeps. It is appended to storage.js.
// Titles are always inserted as text, never as HTML.

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const button = (textContent, onclick, className = "") => make("button", { type: "button", textContent, onclick, className });

// Nothing is erased by one click, nor by a double click.
function confirmation(question, action, act, cancel) {
  const confirm = button(action, ({ detail }) => detail < 2 && act(), "danger");
  return [make("p", { textContent: question }), make("div", {}, confirm, button("Cancel", cancel))];
}

export default ({ data, parentElement, setTriggerValue }) => {
  const panel = parentElement.querySelector(".reviews") ?? parentElement.appendChild(make("div", { className: "reviews" }));
  const filesStay = data.folder ? " Saved files stay in the folder." : "";
  const tell = (answer) => {
    setTriggerValue("answer", answer);
    announce();
  };

  function rename(item, record) {
    const box = make("input", { value: record.title, maxLength: data.longest, ariaLabel: "Name of the review" });
    const onsubmit = (event) => {
      event.preventDefault();
      const title = box.value.trim() || record.title;
      const stored = localStorage.getItem(record.slot);
      if (stored) localStorage.setItem(record.slot, JSON.stringify({ ...parsed(stored), title }));
      tell({ action: "rename", slot: record.slot, title });
    };
    item.replaceChildren(make("form", { onsubmit }, box, make("button", { textContent: "Save" }), button("Cancel", draw)));
    box.select();
  }

  function remove(item, { slot, title }) {
    const act = () => {
      localStorage.removeItem(slot);
      tell({ action: "delete", slot });
    };
    item.replaceChildren(...confirmation(`Delete “${title}” from this browser?${filesStay}`, "Delete it", act, draw));
  }

  function entry(record, at, all) {
    const when = new Date(record.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const twin = record.review && all.findIndex(({ review }) => review === record.review) < at;
    const details = [record.summary, when, twin && "another tab's version"].filter(Boolean).join(" · ");
    const item = make("li", {});
    item.append(
      make("p", {}, make("strong", { textContent: record.title }), make("small", { textContent: details })),
      make(
        "div",
        {},
        record.slot === data.open
          ? make("em", { textContent: "Open now" })
          : button("Reopen", () => setTriggerValue("answer", { action: "reopen", record })),
        button("Rename", () => rename(item, record)),
        button("Delete", () => remove(item, record)),
      ),
    );
    return item;
  }

  function keepingSwitch(count) {
    const footer = make("footer", {});
    const turnOff = () => {
      slots().forEach((slot) => localStorage.removeItem(slot));
      localStorage.setItem(OFF, "");
      announce();
    };
    const onchange = ({ target }) => {
      if (target.checked) {
        localStorage.removeItem(OFF);
        announce();
      } else if (count) {
        const question = `This erases ${count === 1 ? "the review" : `all ${count} reviews`} above.${filesStay}`;
        footer.replaceChildren(...confirmation(question, "Erase and stop keeping", turnOff, draw));
      } else turnOff();
    };
    const copies = data.folder
      ? `Each review is also saved as a file in ${data.folder}. If it goes missing from this list, open its file on the Export screen.`
      : "This browser holds the only copy, and may erase it after a week without a visit. Save your analysis as a file on the Export screen.";
    const advice = isOff()
      ? ["Nothing is kept, so a reload loses whatever you have not saved as a file."]
      : [copies, "On a shared computer, turn this off to erase the list and stop all saving. Files that are already saved stay until you delete them."];
    const box = make("input", { type: "checkbox", checked: !isOff(), onchange });
    footer.append(make("label", {}, box, "Keep my work in this browser"), ...advice.map((textContent) => make("small", { textContent })));
    return footer;
  }

  function draw() {
    try {
      const all = records();
      const none = !isOff() && make("p", { textContent: "None yet. Your own studies, and any example that you change, will be listed here." });
      panel.replaceChildren(...[all.length ? make("ul", {}, ...all.map(entry)) : none, keepingSwitch(all.length)].filter(Boolean));
    } catch {
      panel.textContent = "This browser forbids the dashboard to keep anything.";
    }
  }

  panel.stop?.();
  const timer = setTimeout(draw); // after this run's work has been written
  const stopListening = onChange(draw);
  return (panel.stop = () => {
    clearTimeout(timer);
    stopListening();
  });
};
