// What every Plotly plot shares.

const INK = "#1d2733";
const SOFT = "#5d6b7a";
const GRID = "#eef0f3";

// Plotly reads its own markup in any text, links included.
const plain = (text) =>
  text.replace(/[&<>]/g, (c) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[c]);

const canUseWebGL = once(() => Boolean(document.createElement("canvas").getContext("webgl")));

function plot(holder, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: SOFT };
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  return Plotly.react(holder, traces, { font, showlegend: false, ...layout }, config);
}

// `describe(point)` gives a tooltip's title and lines.
function explainOnHover(holder, describe) {
  holder.removeAllListeners("plotly_hover"); // Those of an earlier drawing.
  holder.removeAllListeners("plotly_unhover");
  holder.on("plotly_hover", ({ points }) => showTooltip(...describe(points[0])));
  holder.on("plotly_unhover", hideTooltip);
  holder.onpointerleave = hideTooltip;
}
