// The timeline: a row for each thread, with its regions above its calls.
{
  const [GUTTER, BAR, BAND, GAP, TALLEST, MOST_ARROWS] = [130, 18, 13, 5, 520, 1500];
  const paint = Object.fromEntries(
    ["computing", "call", "collective", "region", "unfinished", "ink", "faint"].map((it) => [it, colour(it)]));
  const [canvas, tracks] = [$("timeline"), $("tracks")];
  const whole = () => ({ from: 0, to: data.duration || 1 });
  let [view, width, height, dragged] = [whole(), 0, 0, null];

  const rows = [];
  const rowOf = new Map();
  for (const rank of data.ranks) {
    rank.threads.forEach((thread, index) => {
      const [calls, regions, open] = [[], [], []];
      let bands = 0;
      for (let at = 0; at < thread.spans.length; at += 5) {
        const [start, length, line, awaited, count] = thread.spans.slice(at, at + 5);
        const [name, place, isRegion, isCollective] = data.lines[line];
        const kind = isRegion ? "region" : count === 0 ? "unfinished" : isCollective ? "collective" : "call";
        const span = { start, end: start + length, name, place, awaited, count, kind };
        if (isRegion) {
          while (open.length && open.at(-1).end <= start) open.pop();
          bands = Math.max(bands, open.push(Object.assign(span, { band: open.length })));
        }
        (isRegion ? regions : calls).push(span);
      }
      const title = index === 0 ? rank.title : `${rank.number}: ${thread.name}`;
      const row = { rank, title, calls, regions, first: index === 0, top: height, bar: height + bands * BAND };
      height = row.bar + BAR + GAP;
      rows.push(row);
      rowOf.set(`${rank.number} ${index}`, row);
    });
  }
  const arrows = [];
  for (let at = 0; at < data.arrows.length; at += 6) {
    const [from, fromThread, sent, to, toThread, received] = data.arrows.slice(at, at + 6);
    arrows.push({ from: rowOf.get(`${from} ${fromThread}`), to: rowOf.get(`${to} ${toThread}`), sent, received });
  }

  const x = (at) => GUTTER + ((at - view.from) / (view.to - view.from)) * (width - GUTTER);
  const timeAt = (x) => view.from + ((x - GUTTER) / (width - GUTTER)) * (view.to - view.from);
  const clamped = (at) => Math.min(Math.max(x(at), GUTTER), width);

  /** Draws calls. Those under a pixel wide add up, so that a column's colour is as deep as its wait. */
  function drawCalls(pen, row) {
    const slivers = { call: new Float32Array(width + 1), collective: new Float32Array(width + 1) };
    for (const span of row.calls) {
      if (span.end < view.from || span.start > view.to) continue;
      const [left, right] = [clamped(span.start), clamped(span.end)];
      if (right - left < 1 && span.kind in slivers) slivers[span.kind][Math.floor(left)] += right - left;
      else drawSpan(pen, span, left, right, row.bar, BAR, "#fff");
    }
    for (const [kind, columns] of Object.entries(slivers)) {
      pen.fillStyle = paint[kind];
      columns.forEach((share, column) => {
        pen.globalAlpha = Math.min(1, Math.max(share, 0.15));
        if (share > 0) pen.fillRect(column, row.bar, 1, BAR);
      });
    }
    pen.globalAlpha = 1;
  }

  function drawSpan(pen, span, left, right, top, tall, ink) {
    pen.fillStyle = paint[span.kind];
    pen.fillRect(left, top, Math.max(right - left - (span.kind === "region" ? 1 : 0), 1), tall);
    if (right - left < 20) return;
    const fits = (text) => pen.measureText(text).width < right - left - 6;
    pen.fillStyle = ink;
    pen.fillText([`${span.name} at ${span.place}`, span.name, ""].find(fits), left + 3, top + tall / 2 + 1);
  }

  /** Where the calls themselves are not kept, a chart of the share of time in them. */
  function drawSamples(pen, { rank, bar }) {
    pen.fillStyle = paint.faint;
    rank.samples.forEach((sum, at) => {
      const start = rank.begin + at * rank.interval;
      const share = Math.min(1, (sum - (rank.samples[at - 1] ?? 0)) / rank.interval);
      const [left, right] = [start, Math.min(start + rank.interval, rank.cut)].map((it) => Math.round(clamped(it)));
      if (right > left) pen.fillRect(left, bar + BAR * (1 - share), right - left, BAR * share);
    });
  }

  function drawArrows(pen) {
    const shown = arrows.filter((it) => it.received >= view.from && it.sent <= view.to);
    const notes = [];
    if (shown.length > MOST_ARROWS) notes.push("Zoom in to see the arrows of messages.");
    if (data.ranks.some((rank) => rank.samples.length))
      notes.push("Grey is the share of time waiting, where single calls are not kept.");
    $("timeline-note").textContent = notes.join(" ");
    if (shown.length > MOST_ARROWS) return;
    pen.save();
    pen.beginPath();
    pen.rect(GUTTER, 0, width, height);
    pen.clip();
    Object.assign(pen, { strokeStyle: paint.ink, globalAlpha: 0.55, lineWidth: 0.8 });
    pen.beginPath();
    for (const { from, to, sent, received } of shown) {
      const [x0, y0, x1, y1] = [x(sent), from.bar + BAR / 2, x(received), to.bar + BAR / 2];
      const angle = Math.atan2(y1 - y0, x1 - x0);
      const barb = (turn) => [x1 - 6 * Math.cos(angle + turn), y1 - 6 * Math.sin(angle + turn)];
      pen.moveTo(x0, y0);
      pen.lineTo(x1, y1);
      pen.moveTo(...barb(0.4));
      pen.lineTo(x1, y1);
      pen.lineTo(...barb(-0.4));
    }
    pen.stroke();
    pen.restore();
  }

  function drawAxis() {
    const pen = surface($("axis"), width, 18);
    const rough = (view.to - view.from) / Math.max(2, width / 130);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((it) => it * power >= rough);
    const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]].find(([it]) => view.to >= it);
    const decimals = Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9));
    pen.fillStyle = paint.faint;
    for (let at = Math.ceil(view.from / step) * step; at < view.to; at += step) {
      pen.fillRect(x(at), 4, 1, 14);
      pen.fillText(`${(at / unit).toFixed(decimals)} ${name}`, x(at) + 4, 10);
    }
  }

  function draw() {
    const visible = Math.min(height, TALLEST);
    tracks.style.height = visible + "px";
    $("filler").style.height = height - visible + "px";
    width = tracks.clientWidth;
    const pen = surface(canvas, width, visible);
    pen.translate(0, -tracks.scrollTop);
    for (const row of rows) {
      if (row.bar + BAR < tracks.scrollTop || row.top > tracks.scrollTop + visible) continue;
      pen.fillStyle = paint.ink;
      pen.fillText(row.title, row.first ? 0 : 10, row.bar + BAR / 2, GUTTER - 14);
      pen.fillStyle = paint.computing;
      pen.fillRect(clamped(row.rank.begin), row.bar, clamped(row.rank.end) - clamped(row.rank.begin), BAR);
      if (row.first) drawSamples(pen, row);
      for (const span of row.regions) {
        const [left, right] = [clamped(span.start), clamped(span.end)];
        if (right > left) drawSpan(pen, span, left, right, row.top + span.band * BAND, BAND - 1, paint.ink);
      }
      drawCalls(pen, row);
    }
    drawArrows(pen);
    pen.fillStyle = "#0002";
    if (dragged) pen.fillRect(dragged.from, 0, dragged.to - dragged.from, height);
    drawAxis();
  }

  function show(from, to) {
    const length = Math.min(Math.max(to - from, 20), whole().to);
    from = Math.min(Math.max(from, 0), whole().to - length);
    view = { from, to: from + length };
    draw();
  }
  const zoom = (at, by) => show(at - (at - view.from) * by, at + (view.to - at) * by);

  explain(canvas, (left, top) => {
    const [y, at, slack] = [top + tracks.scrollTop, timeAt(left), timeAt(GUTTER + 1) - view.from];
    const row = rows.findLast((row) => row.top <= y);
    const spans = y >= row?.bar ? row.calls : row?.regions.filter((it) => it.band === Math.floor((y - row.top) / BAND));
    const within = (slack) => spans?.find((it) => it.start - slack <= at && at <= it.end + slack);
    const span = within(0) ?? within(slack);
    if (!span || left < GUTTER) return;
    const remarks = [time(span.end - span.start)];
    if (span.awaited >= 0) remarks.push(`waited for rank ${span.awaited}`);
    if (span.count !== 1) remarks.push(span.count ? `${span.count} polls` : "never ended");
    return `${span.name} at ${span.place}\n${remarks.join(", ")}`;
  });
  canvas.addEventListener("pointerdown", ({ offsetX, pointerId }) => {
    dragged = { from: offsetX, to: offsetX };
    canvas.setPointerCapture(pointerId);
  });
  canvas.addEventListener("pointermove", ({ offsetX }) => dragged && ((dragged.to = offsetX), draw()));
  canvas.addEventListener("pointerup", () => {
    if (!dragged) return;
    const [left, right] = [dragged.from, dragged.to].sort((a, b) => a - b);
    dragged = null;
    if (right - left > 3) show(timeAt(left), timeAt(right));
  });
  canvas.addEventListener("dblclick", () => show(0, Infinity));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(timeAt(event.offsetX), event.deltaY < 0 ? 0.8 : 1.25);
  }, { passive: false });
  canvas.addEventListener("keydown", ({ key }) => {
    const [middle, stride] = [(view.from + view.to) / 2, (view.to - view.from) / 5];
    const [by, shift] = [{ "+": 0.5, "-": 2 }[key], { ArrowLeft: -stride, ArrowRight: stride }[key]];
    if (by) zoom(middle, by);
    if (shift) show(view.from + shift, view.to + shift);
  });
  tracks.addEventListener("scroll", draw);
  addEventListener("resize", draw);
  draw();
}
