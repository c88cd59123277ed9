// The profile, the helpers that all parts use, and the parts that are text.
// The program's words reach the document only through textContent.
"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return (unit > 0 && value < 100 ? value.toPrecision(3) : Math.round(value)) + " " + units[unit];
}
const time = (nanoseconds) => scaled(nanoseconds, ["ns", "µs", "ms", "s"]);
const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB", "TB"]);
const percent = (part, whole) => Math.round((100 * part) / (whole || 1)) + "%";

/** Sizes and clears a canvas, and gives a context that counts in CSS pixels. */
function surface(canvas, width, height) {
  Object.assign(canvas.style, { width: width + "px", height: height + "px" });
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
}

/** Shows what `describe` says of the point under the mouse. */
function explain(element, describe) {
  const tip = $("tip");
  element.addEventListener("mouseleave", () => (tip.hidden = true));
  element.addEventListener("mousemove", (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20) + "px";
    tip.style.top = event.clientY + 16 + "px";
  });
}

/** Columns whose heading starts with a space hold words. */
function fill(table, headings, rows) {
  for (const cells of rows.length ? [headings, ...rows] : []) {
    const row = table.insertRow();
    cells.forEach((text, column) => {
      const cell = row.appendChild(document.createElement(cells === headings ? "th" : "td"));
      cell.textContent = text;
      cell.className = headings[column].startsWith(" ") ? "words" : "";
    });
  }
}

document.title = $("command").textContent = data.command;
$("headlines").textContent = data.headlines.join("; ") + ".";
$("ending").textContent = data.ending;
$("failure").hidden = !data.ending;
fill($("lines"), [" call", " line", "calls", "waited", "longest", " for"],
  data.calls.map((it) => [it.name, it.place, it.count, time(it.total), time(it.longest), it.awaited]));
fill($("regions"), [" region", " line", "visits", "time", "longest", "waiting"],
  data.regions.map((it) => [it.name, it.place, it.count, time(it.total), time(it.longest), percent(it.waited, it.total)]));
fill($("ranks"), [" rank", "computing", "waiting", "share"],
  data.ranks.map(({ title, begin, end, waited }) =>
    [title, time(Math.max(0, end - begin - waited)), time(waited), percent(waited, end - begin)]));
