// The page's behaviour. `figures` is defined just before this, by page.html.

const FOLDED_ROWS = 12;
const CHOSEN_COLOUR = "#c21a8b";
const trialRows = [...document.querySelectorAll("tr[data-trials]")];
const chosenBar = document.getElementById("chosen");
let chosenRow = null;

const trialsOf = (row) => row.dataset.trials.split(" ").map(Number);

// Each chart has one more trace than its figure, which repeats the marks of the chosen trials.
function drawChart(id, figure) {
  const hasLines = figure.data.some((trace) => trace.mode === "lines+markers");
  const overlay = {
    x: [],
    y: [],
    mode: hasLines ? "lines+markers" : "markers",
    line: { color: CHOSEN_COLOUR, width: 4 },
    marker: hasLines
      ? { color: CHOSEN_COLOUR, size: 7 }
      : { color: CHOSEN_COLOUR, size: 18, symbol: "circle-open", line: { width: 3 } },
    hoverinfo: "skip",
  };
  const options = { responsive: true, displayModeBar: false, doubleClick: false };
  Plotly.newPlot(id, [...figure.data, overlay], figure.layout, options);
  document.getElementById(id).on("plotly_click", ({ points }) => {
    const row = trialRows.find((each) => trialsOf(each).includes(points[0].customdata));
    if (row) choose(row);
  });
}

function markInChart(id, figure, trials) {
  const x = [];
  const y = [];
  for (const trial of trials) {
    for (const trace of figure.data) {
      trace.customdata?.forEach((number, at) => {
        if (number !== trial) return;
        x.push(trace.x[at]);
        y.push(trace.y[at]);
      });
    }
    x.push(null); // This breaks the line between two trials.
    y.push(null);
  }
  Plotly.restyle(id, { x: [x], y: [y] }, figure.data.length);
}

function choose(row) {
  chosenRow?.classList.remove("chosen");
  chosenRow = row;
  chosenRow?.classList.add("chosen");
  const trials = row ? trialsOf(row) : [];
  chosenBar.hidden = !row;
  const headings = row?.closest("table").tHead.rows[0].cells;
  const facts = [...(row?.cells ?? [])].filter((cell) => cell.textContent);
  chosenBar.firstElementChild.textContent = facts
    .map((cell) => `${headings[cell.cellIndex].textContent}: ${cell.textContent}`)
    .join(", ");
  for (const [id, figure] of Object.entries(figures)) markInChart(id, figure, trials);
}

// A long table shows its first rows only, so that the page has no second scrollbar to catch a swipe.
function makeFoldable(table) {
  const rows = table.tBodies[0].rows;
  if (rows.length <= FOLDED_ROWS + 3) return () => {};
  const button = Object.assign(document.createElement("button"), { type: "button", className: "unfold" });
  let isFolded = true;
  const refold = () => {
    [...rows].forEach((row, at) => row.classList.toggle("folded", isFolded && at >= FOLDED_ROWS));
    button.textContent = isFolded ? `Show all ${rows.length} rows` : `Show the first ${FOLDED_ROWS} rows`;
  };
  button.onclick = () => {
    isFolded = !isFolded;
    refold();
    if (isFolded) table.scrollIntoView({ block: "nearest" });
  };
  table.parentElement.after(button);
  refold();
  return refold;
}

// The first click puts the best score first. Empty cells come last in either direction.
function sortRows(table, heading) {
  const isScore = heading.classList.contains("number") && !["trial", "time"].includes(heading.textContent);
  const order = heading.getAttribute("aria-sort");
  const isAscending = order ? order === "descending" : !isScore;
  for (const each of heading.parentElement.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  const keyOf = (row) => {
    const cell = row.cells[heading.cellIndex];
    return cell.dataset.value ?? cell.textContent;
  };
  const compare = heading.classList.contains("number")
    ? (a, b) => parseFloat(a) - parseFloat(b)
    : (a, b) => a.localeCompare(b);
  const body = table.tBodies[0];
  const keyed = [...body.rows].map((row) => [keyOf(row), row]);
  keyed.sort(([a], [b]) => (a && b ? (isAscending ? compare(a, b) : compare(b, a)) : !a - !b));
  body.append(...keyed.map(([, row]) => row));
}

for (const table of document.querySelectorAll("table.sortable")) {
  const refold = makeFoldable(table);
  for (const button of table.tHead.querySelectorAll("button")) {
    button.parentElement.onclick = () => {
      sortRows(table, button.parentElement);
      refold();
    };
  }
}

for (const row of trialRows) {
  row.onclick = () => choose(row === chosenRow ? null : row);
  row.onkeydown = (event) => {
    if (event.key === "Enter") row.click();
  };
}
chosenBar.lastElementChild.onclick = () => choose(null);

// Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
for (const button of document.querySelectorAll(".copyable button")) {
  button.onclick = () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    if (!document.execCommand("copy")) return;
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
}

for (const [id, figure] of Object.entries(figures)) drawChart(id, figure);
