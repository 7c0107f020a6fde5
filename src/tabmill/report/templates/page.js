"use strict";

const axis = {
  automargin: true,
  fixedrange: true,
  zeroline: false,
  ticklabelstandoff: 4,
  gridcolor: "#edf0f3",
  title: { font: { size: 12 }, standoff: 10 },
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#55626f" },
    colorway: [
      "#2f6690", "#d1782b", "#3f8f6b", "#b04a5a", "#7b68ae", "#8c6d46", "#3aa6b9", "#55626f",
    ],
    margin: { l: 10, r: 14, t: 8, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    dragmode: false,
    xaxis: axis,
    yaxis: axis,
  },
  data: { scatter: [{ line: { width: 2 }, marker: { size: 5 } }] },
};

async function unpackPlotly() {
  const packed = atob(document.getElementById("plotly").textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = document.createElement("script");
  script.textContent = await new Response(stream).text();
  document.head.append(script);
}

async function drawCharts() {
  await unpackPlotly();
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.dataset.figure);
    const config = { displayModeBar: false, responsive: true };
    await Plotly.newPlot(chart, data, { ...layout, template }, config);
    await new Promise((resume) => {
      // Lets the page paint and scroll. Unlike a timer, this is not slowed in a hidden tab.
      const channel = new MessageChannel();
      channel.port1.onmessage = resume;
      channel.port2.postMessage(null);
    });
  }
}

// A frame that is still open holds back the load event, for which printing to PDF waits.
function holdingLoad(work) {
  const frame = Object.assign(document.createElement("iframe"), { hidden: true });
  document.body.append(frame);
  frame.contentDocument?.open();
  work().finally(() => frame.remove());
}

function followSlider(slider) {
  const { values, found, mistaken } = JSON.parse(slider.dataset.thresholds);
  const count = (rows) => Math.round(rows).toLocaleString("en");
  const share = (part, whole) => (whole ? `${((100 * part) / whole).toFixed(1)}%` : "–");
  const [positives, negatives] = [found[0], mistaken[0]];
  const update = () => {
    const at = Math.round(slider.value * (values.length - 1));
    const [right, wrong] = [found[at], mistaken[at]];
    const shown = {
      threshold: Number(values[at].toPrecision(3)),
      found: count(right),
      missed: count(positives - right),
      mistaken: count(wrong),
      cleared: count(negatives - wrong),
      recall: share(right, positives),
      precision: share(right, right + wrong),
      flagged: share(right + wrong, positives + negatives),
      accuracy: share(right + negatives - wrong, positives + negatives),
    };
    for (const place of document.querySelectorAll("[data-live]")) {
      place.textContent = shown[place.dataset.live];
    }
  };
  slider.addEventListener("input", update);
  update();
}

addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  // With a view box, a chart drawn for the screen scales to the paper.
  for (const svg of document.querySelectorAll("svg.main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});
addEventListener("afterprint", () => {
  for (const svg of document.querySelectorAll("svg.main-svg")) svg.removeAttribute("viewBox");
});

document.querySelectorAll("input[data-thresholds]").forEach(followSlider);
holdingLoad(drawCharts);
