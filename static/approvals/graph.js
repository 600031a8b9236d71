// Lays out the agent's graph. The server sends each node as a box; this places them and draws arrows.
"use strict";

const SUBGRAPH_HEAD = 26; // Room above a subgraph's nodes for its own name.
const MARGIN = 12;
const EASY_ZOOM = 0.75; // Below this, its words are hard to read.

function svg(name, attributes, parent) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return parent.appendChild(element);
}

function parentOf(path) {
  return path.includes("/") ? path.slice(0, path.lastIndexOf("/")) : null;
}

function addTerminal(stage, path) {
  const terminal = stage.appendChild(document.createElement("div"));
  terminal.className = "terminal";
  terminal.textContent = path.endsWith("__start__") ? stage.dataset.start : stage.dataset.end;
  return terminal;
}

// Rounds each bend by curving from the middle of one segment to the middle of the next.
function curve(points) {
  const bends = points.slice(1, -1).map((point, index) => {
    const next = points[index + 2];
    const isLast = index === points.length - 3;
    const end = isLast ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${point.x},${point.y} ${end.x},${end.y}`;
  });
  return `M${points[0].x},${points[0].y} ${bends.join(" ")}`;
}

// dagre sizes the picture by its nodes, and an edge that loops back may swing outside them.
function fitEdges(graph) {
  const points = graph.edges().flatMap((edge) => graph.edge(edge).points);
  const shift = Math.max(0, ...points.map(({ x }) => MARGIN - x));
  for (const place of [...points, ...graph.nodes().map((path) => graph.node(path))]) place.x += shift;
  graph.graph().width = Math.max(graph.graph().width + shift, ...points.map(({ x }) => x + MARGIN));
}

// The whole graph is shown first. Enlarged, it scrolls.
function offerZoom(stage) {
  const [canvas, whole] = [stage.parentElement, stage.style.zoom];
  const button = Object.assign(document.createElement("button"), { type: "button", className: "button zoom", textContent: stage.dataset.enlarge, ariaPressed: "false" });
  canvas.before(button);
  button.addEventListener("click", () => {
    button.ariaPressed = String(button.ariaPressed === "false");
    stage.style.zoom = button.ariaPressed === "true" ? 1 : whole;
    canvas.scrollLeft = (canvas.scrollWidth - canvas.clientWidth) / 2;
  });
}

function draw(stage, edges) {
  const boxes = new Map([...stage.children].map((box) => [box.dataset.node, box]));
  const subgraphs = new Set([...boxes.keys()].map(parentOf).filter((path) => boxes.has(path)));
  // dagre cannot end an edge on a group, so such an edge goes to the group's first node.
  const entry = (path) => (subgraphs.has(path) ? entry([...boxes.keys()].find((p) => parentOf(p) === path)) : path);
  for (const path of edges.flatMap(([from, to]) => [from, to])) {
    if (!boxes.has(path) && /__(start|end)__$/.test(path)) boxes.set(path, addTerminal(stage, path));
  }

  function laidOut(rankdir) {
    const graph = new dagre.graphlib.Graph({ compound: true });
    const [down, across] = [subgraphs.size ? 2.4 * SUBGRAPH_HEAD : rankdir === "TB" ? 40 : 14, 44];
    const [ranksep, nodesep] = rankdir === "TB" ? [down, across] : [across, down];
    graph.setGraph({ rankdir, ranksep, nodesep, marginx: MARGIN, marginy: MARGIN });
    for (const [path, box] of boxes) {
      graph.setNode(path, subgraphs.has(path) ? {} : { width: box.offsetWidth, height: box.offsetHeight });
    }
    for (const path of boxes.keys()) {
      if (subgraphs.has(parentOf(path))) graph.setParent(path, parentOf(path));
    }
    for (const [from, to, conditional] of edges) {
      if (boxes.has(from) && boxes.has(to)) graph.setEdge(entry(from), entry(to), { conditional, name: `${from} ${to}` });
    }
    dagre.layout(graph);
    fitEdges(graph);
    return graph;
  }

  // A graph that is too wide from top to bottom is often narrow from left to right.
  const canvas = stage.parentElement;
  const zoomFor = (graph) => Math.min(1, (canvas.clientWidth - 20) / graph.graph().width);
  let graph = laidOut("TB");
  if (zoomFor(graph) < EASY_ZOOM) graph = [graph, laidOut("LR")].sort((a, b) => zoomFor(b) - zoomFor(a))[0];

  for (const [path, box] of boxes) {
    const { x, y, width, height } = graph.node(path);
    Object.assign(box.style, { left: `${x - width / 2}px`, top: `${y - height / 2}px` });
    if (subgraphs.has(path)) {
      box.classList.add("subgraph");
      Object.assign(box.style, { width: `${width}px`, height: `${height}px` });
    }
  }
  const { width, height } = graph.graph();
  Object.assign(stage.style, { width: `${width}px`, height: `${height}px` });
  const arrows = svg("svg", { width, height, "aria-hidden": true }, stage);
  const head = svg("marker", { id: "head", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, arrows);
  svg("polygon", { points: "0,0 8,4 0,8" }, head);
  for (const edge of graph.edges()) {
    const { points, conditional, name } = graph.edge(edge);
    svg("path", { d: curve(points), class: conditional ? "conditional" : "", "data-edge": name, "marker-end": "url(#head)" }, arrows);
  }
  stage.style.zoom = zoomFor(graph);
  if (zoomFor(graph) < EASY_ZOOM) offerZoom(stage);
}

// On a run's page: marks each node with how it stands, and each edge that was followed.
function trace() {
  const path = document.getElementById("path");
  if (!path) return;
  const { nodes, edges } = JSON.parse(path.dataset.path);
  for (const box of document.querySelectorAll("#graph .box")) {
    const { status = "", count = 0 } = Object.hasOwn(nodes, box.dataset.node) ? nodes[box.dataset.node] : {};
    const icon = box.querySelector("use");
    box.dataset.status = status;
    box.querySelector(".times").textContent = count > 1 ? `×${count}` : "";
    icon.setAttribute("href", icon.getAttribute("href").replace(/#.*/, `#${status}`));
  }
  const taken = new Set(edges.map((ends) => ends.join(" ")));
  for (const arrow of document.querySelectorAll("#graph [data-edge]")) arrow.classList.toggle("taken", taken.has(arrow.dataset.edge));
}

function show() {
  const picture = document.getElementById("picture");
  if (!picture) return;
  picture.hidden = false;
  draw(document.getElementById("graph"), JSON.parse(document.getElementById("edges").textContent));
  trace();
}

document.addEventListener("sayso:refreshed", trace);
document.addEventListener("sayso:replaced", show);
show();
