// Puts a graph's nodes in layers, so that every edge leads to a later layer.

// arrange takes nodes in an order in which edges only lead forward. It returns layers of items.
// The even layers hold nodes. An edge has an item in every layer that it crosses, so that it passes
// between the nodes there, and its last item bears its label. A path lists an edge's items from end to end.
export function arrange(nodes, edges) {
  const [inputs, readers] = [Map.groupBy(edges, (edge) => edge.to), Map.groupBy(edges, (edge) => edge.from)];
  const depth = new Map();
  for (const { id } of nodes) depth.set(id, Math.max(0, ...(inputs.get(id) ?? []).map((edge) => depth.get(edge.from) + 2)));
  // A node is drawn just before its first reader, which keeps edges short.
  for (const { id } of nodes.toReversed()) {
    if (readers.has(id)) depth.set(id, Math.min(...readers.get(id).map((edge) => depth.get(edge.to) - 2)));
  }
  const layers = [];
  const place = (layer, item) => {
    (layers[layer] ??= []).push(item);
    return item;
  };
  const items = new Map(nodes.map((node) => [node.id, place(depth.get(node.id), { key: `node ${node.id}`, node, before: [] })]));
  const paths = edges.map((edge, i) => {
    const path = [items.get(edge.from)];
    for (let layer = depth.get(edge.from) + 1; layer < depth.get(edge.to); layer++) {
      path.push(place(layer, { key: `edge ${i} ${layer}`, edge: layer === depth.get(edge.to) - 1 && edge, before: [path.at(-1)] }));
    }
    items.get(edge.to).before.push(path.at(-1));
    return { edge, keys: [...path, items.get(edge.to)].map((item) => item.key) };
  });
  return { layers: layers.map(inTracks), paths };
}

// inTracks orders a layer, whose predecessors have their tracks already. An item stays in the
// track of what leads to it if it can, so most edges are straight. A track may be left empty.
function inTracks(items) {
  const tracks = [];
  const take = (item, track) => {
    while (tracks[track]) track++;
    [tracks[track], item.track] = [item, track];
  };
  const wanted = (item) => (item.before.length > 0 ? Math.min(...item.before.map(({ track }) => track)) : undefined);
  const passing = (item) => !item.node && !item.edge;
  for (const item of items.toSorted((a, b) => passing(a) - passing(b))) {
    if (wanted(item) !== undefined && !tracks[wanted(item)]) take(item, wanted(item));
  }
  for (const item of items) if (item.track === undefined) take(item, wanted(item) ?? 0);
  return Array.from(tracks);
}
