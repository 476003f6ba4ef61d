// Small parts of the page. Users' text only ever becomes a text node or an attribute.

const $ = (id) => document.getElementById(id);
const upTo = (count) => Array.from({ length: count }, (_, k) => k);
const thousands = (count) => count.toLocaleString("en");
const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
// The end stays, since it tells the chains of one file apart.
const shortened = (text, most) =>
  text.length > most ? `${text.slice(0, most - 5)}…${text.slice(-4)}` : text;
const nextFrame = () => new Promise((resolve) => setTimeout(resolve, 20));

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

// `columns` are { title, cell(row), number?, help? }. `actionOf(row)` may give what a click does.
function table(columns, rows, actionOf) {
  const style = (column) => (column.number ? "number" : "");
  const heads = columns.map((c) =>
    make("th", { className: style(c), title: c.help ?? "" }, c.title),
  );
  const lines = Array.from(rows, (row) => {
    const cells = columns.map((column) => {
      const cell = make("td", { className: style(column) }, column.cell(row));
      return Object.assign(cell, { title: cell.textContent });
    });
    const line = make("tr", {}, cells);
    const act = actionOf?.(row);
    if (act) {
      line.tabIndex = 0;
      line.onclick = () => act(line);
      line.addEventListener("keydown", ({ key }) => key === "Enter" && act(line));
    }
    return line;
  });
  return make("table", {}, make("thead", {}, make("tr", {}, heads)), make("tbody", {}, lines));
}

function pagedTable(holder, columns, rows, size, actionOf, first = 0) {
  const last = Math.min(first + size, rows.length);
  const turnTo = (to) => pagedTable(holder, columns, rows, size, actionOf, to);
  const turn = (text, to, disabled) =>
    make("button", { disabled, onclick: () => turnTo(to) }, text);
  holder.replaceChildren(
    make("div", { className: "wide" }, table(columns, rows.slice(first, last), actionOf)),
  );
  if (!rows.length) holder.append(make("p", { className: "caption" }, "Nothing matches."));
  if (rows.length > size) {
    const place = `${thousands(first + 1)}–${thousands(last)} of ${thousands(rows.length)}`;
    const turns = [
      turn("Previous", first - size, !first),
      turn("Next", last, last === rows.length),
    ];
    holder.append(make("div", { className: "pager" }, place, turns));
  }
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
