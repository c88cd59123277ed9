// The traffic matrix, and a deadlock's wait-for graph.
{
  const [EDGE, SIDE, MOST_CELLS] = [34, 300, 300];
  const each = Math.ceil(data.size / MOST_CELLS);
  const count = Math.ceil(data.size / each);
  const cell = SIDE / count;
  const cells = new Map();
  for (const [from, to, messages, size] of data.pairs) {
    const [row, column] = [from, to].map((rank) => Math.floor(rank / each));
    const sum = cells.get(row * count + column) ?? [row, column, 0, 0];
    cells.set(row * count + column, [row, column, sum[2] + messages, sum[3] + size]);
  }
  const who = (at) => (each === 1 ? `rank ${at}` : `ranks ${at * each}-${Math.min(data.size, (at + 1) * each) - 1}`);

  const draw = () => {
    const pen = surface($("matrix"), EDGE + SIDE, 18 + SIDE);
    const measure = Number($("measure").value);
    const most = [...cells.values()].reduce((most, it) => Math.max(most, it[measure]), 0);
    const words = measure === 3 ? bytes : String;
    pen.fillStyle = "#f5f6f8";
    pen.fillRect(EDGE, 18, SIDE, SIDE);
    pen.textAlign = "center";
    for (const it of cells.values()) {
      const [heat, side] = [Math.sqrt(it[measure] / (most || 1)), cell > 6 ? cell - 1 : cell];
      pen.fillStyle = `hsl(215 65% ${88 - 60 * heat}%)`;
      pen.fillRect(EDGE + it[1] * cell, 18 + it[0] * cell, side, side);
      pen.fillStyle = heat > 0.5 ? "#fff" : colour("ink");
      if (cell >= 48) pen.fillText(words(it[measure]), EDGE + (it[1] + 0.5) * cell, 18 + (it[0] + 0.5) * cell);
    }
    pen.fillStyle = colour("faint");
    for (let at = 0; at < count; at += Math.ceil(count / 8)) {
      pen.fillText(at * each, EDGE + (at + 0.5) * cell, 9);
      pen.fillText(at * each, EDGE / 2, 18 + (at + 0.5) * cell);
    }
    $("matrix-note").textContent = cells.size
      ? `Rows send to columns. The darkest is ${words(most)}.`
      : "No messages were sent.";
  };
  explain($("matrix"), (x, y) => {
    const [row, column] = [(y - 18) / cell, (x - EDGE) / cell].map(Math.floor);
    const sum = column >= 0 && column < count ? cells.get(row * count + column) : undefined;
    return sum && `${who(row)} to ${who(column)}\n${sum[2]} messages, ${bytes(sum[3])}`;
  });
  $("measure").addEventListener("change", draw);
  draw();
}

if (data.graph) {
  const [MOST_NODES, MOST_LABELLED, RADIUS] = [48, 8, 14];
  const { cycle, calls } = data.graph;
  const add = (parent, name, attributes, text = "") => {
    const element = parent.appendChild(document.createElementNS($("graph").namespaceURI, name));
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
    element.textContent = text;
    return element;
  };
  const all = [...new Set([...cycle, ...calls.flatMap((call) => [call.rank, ...call.awaited])])];
  const ranks = all.slice(0, MOST_NODES);
  const ring = Math.max(80, ranks.length * 7);
  const [width, height] = [2 * ring + 300, 2 * ring + 110];
  const graph = $("graph");
  Object.assign(graph.style, { width: width + "px", height: height + "px" });
  const marker = { id: "head", viewBox: "0 0 10 10", refX: 10, refY: 5, orient: "auto", markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10 };
  add(add(graph, "marker", marker), "path", { d: "M0 0L10 5L0 10z" });
  const centres = new Map(ranks.map((rank, at) => {
    const angle = (2 * Math.PI * at) / ranks.length;
    return [rank, [width / 2 + ring * Math.sin(angle), height / 2 - ring * Math.cos(angle)]];
  }));
  const next = new Map(cycle.map((rank, at) => [rank, cycle[(at + 1) % cycle.length]]));

  /** A bow from rim to rim, so that two ranks that wait for each other have two. */
  const path = ([x0, y0], [x1, y1]) => {
    if (x0 === x1 && y0 === y1) return `M${x0 + 12} ${y0 - 7}c40 -20 40 34 0 14`;
    const bow = [(x0 + x1) / 2 + (y1 - y0) / 6, (y0 + y1) / 2 - (x1 - x0) / 6];
    const rim = (x, y) => {
      const part = RADIUS / Math.hypot(bow[0] - x, bow[1] - y);
      return [x + (bow[0] - x) * part, y + (bow[1] - y) * part];
    };
    return `M${rim(x0, y0)}Q${bow} ${rim(x1, y1)}`;
  };
  for (const rank of ranks) {
    const [own, [x, y]] = [calls.filter((call) => call.rank === rank), centres.get(rank)];
    for (const peer of new Set([next.get(rank), ...own.flatMap((call) => call.awaited)])) {
      const kind = next.get(rank) === peer ? "edge cycle" : "edge";
      if (!centres.has(peer)) continue;
      const edge = add(graph, "path", { class: kind, d: path([x, y], centres.get(peer)) });
      add(edge, "title", {}, `rank ${rank} waits for rank ${peer}`);
    }
    const node = add(graph, "g", { class: own.length ? "blocked" : "free" });
    add(node, "title", {}, own.map((call) => `${call.name} at ${call.place}`).join("\n"));
    add(node, "circle", { cx: x, cy: y, r: RADIUS });
    add(node, "text", { x, y: y + 4 }, rank);
    if (ranks.length > MOST_LABELLED) continue;
    const label = own.length ? [own[0].name, own[0].place.split("/").at(-1)] : ["not blocked"];
    const side = Math.abs(x - width / 2) < 20 ? 0 : Math.sign(x - width / 2);
    const top = side ? y - 3 : y < height / 2 ? y - 34 : y + 30;
    label.forEach((text, line) => {
      const words = add(node, "text", { x: x + side * 20, y: top + 14 * line }, text);
      words.style.textAnchor = ["end", "middle", "start"][side + 1];
    });
  }
  const left = all.length - ranks.length;
  $("graph-note").textContent = left ? `${left} more ranks are not drawn.` : "";
  $("deadlock").hidden = false;
}
