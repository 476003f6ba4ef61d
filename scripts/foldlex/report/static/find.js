// The search box, and the suggestions under it. Enter takes the first.

const MOST_SUGGESTED = 8;

function suggestion(changes, ...words) {
  const onclick = () => {
    $("find").focus();
    $("found").hidden = true;
    update(changes);
  };
  return make("button", { onclick }, words);
}

function suggestions({ best, all, absent }) {
  if (!best.size) return [make("p", {}, "No structure matches.")];
  const select = (found, words) => {
    const selection = [...found.keys()];
    return suggestion({ selection, current: selection[0] }, make("b", {}, words));
  };
  const selectBest = select(
    best,
    best.size > 1 ? `Select all ${thousands(best.size)}` : "Select it",
  );
  const each = [...best]
    .slice(0, MOST_SUGGESTED)
    .map(([row, why]) => suggestion({ current: row }, data.ids[row], " ", make("small", {}, why)));
  const isOneName = best.size === 1 && !absent;
  const lines = isOneName ? [...each, selectBest] : [selectBest, ...each];
  if (all.size > best.size)
    lines.push(select(all, `Select all ${thousands(all.size)} that contain it`));
  if (absent?.length)
    lines.push(make("p", {}, `${absent.length} not found: ${shortened(absent.join(", "), 200)}`));
  return lines;
}

function suggest() {
  const text = $("find").value.trim();
  $("found").replaceChildren(...(text ? suggestions(search(text)) : []));
  $("found").hidden = !text;
}

function moveAmongSuggestions(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    if ($("found").hidden) suggest();
    const stops = [$("find"), ...$("found").querySelectorAll("button")];
    stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  } else if (event.key === "Escape" && !$("found").hidden) {
    $("find").focus();
    $("found").hidden = true;
  } else if (event.key === "Enter" && event.target === $("find")) {
    $("found").querySelector("button")?.click();
  } else return;
  event.preventDefault();
}

function startFinding() {
  $("find").oninput = $("find").onfocus = suggest;
  $("finder").onkeydown = moveAmongSuggestions;
  const closeIfOutside = ({ target }) => $("finder").contains(target) || ($("found").hidden = true);
  addEventListener("pointerdown", closeIfOutside);
  addEventListener("focusin", closeIfOutside);
}
