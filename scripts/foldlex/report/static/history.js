// Back and Forward go through what the reader has opened, selected and coloured by.

const REMEMBERED = ["current", "selection", "colour"];
// By the key that the browser's history holds. That outlives the page, which a new run may replace.
const steps = new Map();

function newStep() {
  const key = `${performance.timeOrigin} ${steps.size}`;
  steps.set(key, Object.fromEntries(REMEMBERED.map((name) => [name, state[name]])));
  return key;
}

// To be called before the page scrolls away, so that Back also returns to the place.
const addStep = () => history.pushState(newStep(), "");

function startHistory() {
  const differences = () =>
    Object.entries(steps.get(history.state) ?? {}).filter(([name, value]) => state[name] !== value);
  const arrive = () => {
    if (steps.has(history.state)) update(Object.fromEntries(differences()));
    else history.replaceState(newStep(), ""); // The page's start, or a link to a section.
  };
  arrive();
  addEventListener("popstate", arrive);
  watch(REMEMBERED, () => differences().length && addStep());
}
