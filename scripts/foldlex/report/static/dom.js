// Small parts of the page. Users' text only ever becomes a text node or an attribute.

const $ = (id) => document.getElementById(id);
const upTo = (count) => Array.from({ length: count }, (_, k) => k);
const thousands = (count) => count.toLocaleString("en");
const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
// The end stays, since it tells the chains of one file apart.
const shortened = (text, most) =>
  text.length > most ? `${text.slice(0, most - 5)}…${text.slice(-4)}` : text;
const nextFrame = () => new Promise((resolve) => setTimeout(resolve, 20));

// A function that calls `compute` only the first time.
function once(compute) {
  let value;
  return () => (value ??= compute());
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null && child !== false));
  return element;
}

const link = (text, onclick) => make("button", { className: "link", title: text, onclick }, text);
const swatch = (colour) => make("i", { className: "swatch", style: `background: ${colour}` });

function press(buttons, chosen) {
  for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
}

// Buttons of which one is pressed; `choices` are [value, text]. A single choice is not shown.
function segments(holder, choices, chosen, onChoice) {
  const buttons = choices.map(([value, text]) => make("button", { value }, text));
  for (const button of buttons) {
    button.onclick = () => {
      press(buttons, button);
      onChoice(button.value);
    };
  }
  press(
    buttons,
    buttons.find((button) => button.value === chosen),
  );
  holder.replaceChildren(...buttons);
  holder.hidden = choices.length < 2;
}

function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Call `redraw` whenever `holder` changes its size.
function onResize(holder, redraw) {
  const size = () => `${holder.clientWidth} ${holder.clientHeight}`;
  let drawnAt = size();
  new ResizeObserver(() => {
    if (drawnAt !== size()) redraw();
    drawnAt = size();
  }).observe(holder);
}

const pointer = { x: 0, y: 0 };
addEventListener(
  "pointermove",
  (e) => Object.assign(pointer, { x: e.clientX, y: e.clientY }),
  true,
);
addEventListener("scroll", hideTooltip);

function showTooltip(title, ...lines) {
  const tip = $("tooltip");
  tip.replaceChildren(make("b", {}, title), ...lines.map((line) => make("div", {}, line)));
  tip.hidden = false;
  tip.style.left = `${Math.min(pointer.x + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(pointer.y + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

function hideTooltip() {
  $("tooltip").hidden = true;
}
