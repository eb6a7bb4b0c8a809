// What a reader would see as broken in the present view: words on top of words, and anything cut off at the side.
() => {
  const SLACK = 4; // the box of a word is a little larger than its ink
  const main = document.querySelector("[data-testid=stMain]");
  const root = document.querySelector("[data-testid=stPopoverBody]") ?? main;
  main.scrollTop = 0; // the toolbar stays in view, over whatever passes under it
  const flaws = main.scrollWidth > main.clientWidth ? ["the page scrolls sideways"] : [];
  const shown = (element) => element.checkVisibility({ opacityProperty: true, visibilityProperty: true });

  // The part of a box that its ancestors let through. What can be scrolled to is not cut off.
  function seen(box, element) {
    let { left, right, top, bottom } = box;
    let cut = false;
    for (let above = element; above; above = above.parentElement) {
      const { overflowX } = getComputedStyle(above);
      if (overflowX === "visible") continue;
      const frame = above.getBoundingClientRect();
      if (frame.width <= 1 || frame.height <= 1) return null; // for screen readers
      const scrolls = above !== main && ["auto", "scroll"].includes(overflowX);
      cut ||= !scrolls && (left < frame.left - SLACK || right > frame.right + SLACK);
      [left, right] = [Math.max(left, frame.left), Math.min(right, frame.right)];
      if (above === root) break;
      [top, bottom] = [Math.max(top, frame.top), Math.min(bottom, frame.bottom)];
      if (!cut && (right <= left || bottom <= top)) return null;
    }
    return { left, right, top, bottom, cut };
  }

  const words = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const [node, range] = [walker.currentNode, document.createRange()];
    const [name, element] = [node.data.trim(), node.parentElement];
    // The names of steps, reviews and a sheet's columns have no limit, so they are shortened on purpose.
    if (!name || !shown(element) || element.closest("canvas, .st-key-toolbar p, [data-testid=stMultiSelect] [title]")) continue;
    // Lines of a title on its side stand side by side, so their leading is not above and below.
    if (element.closest(".role-axis-title") && element.previousSibling) continue;
    range.selectNode(node);
    for (const { left, right, top, bottom, height } of range.getClientRects()) {
      const leading = Math.min(height / 5, 4);
      const box = seen({ left, right, top: top + leading, bottom: bottom - leading }, element);
      if (box) words.push({ ...box, name });
    }
    if (element.closest("svg") && name.endsWith("…")) flaws.push(`shortened: ${name}`);
  }
  const frames = [...root.querySelectorAll("[data-testid=stMetric], [data-testid=stAlert], [data-testid=stTextInput]")]
    .filter(shown)
    .map((element) => ({ ...seen(element.getBoundingClientRect(), element), name: element.innerText }));

  const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]);
  for (const boxes of [words, frames]) {
    boxes.forEach((a, at) => {
      if (a.cut) flaws.push(`cut off: ${a.name}`);
      for (const b of boxes.slice(at + 1)) {
        if (shared(a, b, "left", "right") > SLACK && shared(a, b, "top", "bottom") > SLACK)
          flaws.push(`overlap: ${a.name} / ${b.name}`);
      }
    });
  }
  return flaws;
}
