"""The charts of the principal components and of the classes."""

from collections.abc import Sequence

import numpy as np

from ...cycle.analysis import Clustering, Components, Dendrogram, DrivingClass, KohonenMap
from .charts import CLASS_COLOURS, DATA_GREY, INK, MUTED, Area, Axis, Box, Chart, Dots, Key, Line, shade
from .plots import LINE

MAX_DOTS = 1500
MAX_SILHOUETTE_POINTS = 300
BRANCHES = 40
DASHES = "\N{BOX DRAWINGS LIGHT TRIPLE DASH HORIZONTAL}"
SHAPES = "\N{BLACK CIRCLE}\N{BLACK UP-POINTING TRIANGLE}\N{BLACK DIAMOND}"  # as `macros.html` draws them


def variance_chart(components: Components) -> Chart:
    shares = 100 * components.variance_shares
    numbers = np.arange(1.0, len(shares) + 1)
    return Chart(
        "Variance explained",
        Axis.over("Component (number)", 0.4, len(shares) + 0.6, steps=10),
        Axis.over("Share of variance (%)", 0, 100),
        boxes=[
            Box(number - 0.4, number + 0.4, 0, share, shade(1) if number <= components.kept else DATA_GREY)
            for number, share in zip(numbers, shares, strict=True)
        ],
        lines=[Line(numbers, shares.cumsum())],
        keys=[Key("kept", shade(1)), Key("left out", DATA_GREY), Key("cumulative", INK, LINE)],
    )


def class_charts(clustering: Clustering, classes: Sequence[DrivingClass]) -> list[Chart]:
    keys = [Key(each.name, colour) for each, colour in zip(classes, CLASS_COLOURS, strict=False)]
    charts = [_scatter(clustering, keys)]
    if clustering.dendrogram:
        charts.append(_dendrogram(clustering, clustering.dendrogram))
    if clustering.map:
        charts.append(_map(clustering.map, keys))
    return [*charts, _silhouettes(clustering, keys)]


def _scatter(clustering: Clustering, keys: Sequence[Key]) -> Chart:
    every = slice(None, None, -(-len(clustering.labels) // MAX_DOTS))
    scores, labels = clustering.scores[every], clustering.labels[every]
    first, second = np.pad(scores, ((0, 0), (0, 1))).T[:2]  # one component may be all that is kept
    return Chart(
        "Microtrips in component space",
        Axis.around("Component 1 (score)", first, steps=8),
        Axis.around("Component 2 (score)", second, steps=8),
        dots=[Dots(first[labels == n], second[labels == n], key.colour, n) for n, key in enumerate(keys)],
        keys=[key._replace(symbol=shape) for key, shape in zip(keys, SHAPES, strict=False)],
    )


def _dendrogram(clustering: Clustering, tree: Dendrogram) -> Chart:
    """The last merges. A branch has a class's colour while it holds no other."""
    from scipy.cluster.hierarchy import dendrogram

    colours = [CLASS_COLOURS[label] for label in clustering.labels]
    for left, right in tree.linkage[:, :2].astype(int).tolist():
        colours.append(colours[left] if colours[left] == colours[right] else MUTED)
    branches = BRANCHES + min(int((tree.linkage[:, 2] > tree.cut_height).sum()), BRANCHES)
    drawn = dendrogram(tree.linkage, branches, "lastp", no_plot=True, link_color_func=colours.__getitem__)
    links = zip(np.array(drawn["icoord"]), np.array(drawn["dcoord"]), drawn["color_list"], strict=True)
    leaves = len(drawn["icoord"]) + 1
    width = 10.0 * leaves  # scipy sets them ten apart
    cut = Line(np.array([0, width]), np.full(2, tree.cut_height), width=1, dashed=True)
    return Chart(
        "Dendrogram",
        Axis(f"Microtrips, in {leaves} branches", 0, width, {}),
        Axis.around("Mean distance (score)", tree.linkage[:, 2]),
        lines=[*(Line(x, y, colour) for x, y, colour in links), cut],
        keys=[
            Key("one class, in its colour", CLASS_COLOURS[1], LINE),
            Key("mixed", MUTED, LINE),
            Key("cut", INK, DASHES),
        ],
    )


def _map(kohonen: KohonenMap, keys: Sequence[Key]) -> Chart:
    """A square a node, whose area shows how many microtrips it won."""
    rows, columns = kohonen.hits.shape
    halves = np.maximum(0.47 * np.sqrt(kohonen.hits / kohonen.hits.max()), 0.03)
    boxes = [
        Box(x + 1 - half, x + 1 + half, y + 1 - half, y + 1 + half, CLASS_COLOURS[kohonen.classes[y, x]])
        for (y, x), half in np.ndenumerate(halves)
    ]
    return Chart(
        "Self-organising map",
        Axis.over("Node (column)", 0.5, columns + 0.5),
        Axis.over("Node (row)", 0.5, rows + 0.5),
        boxes=boxes,
        keys=[*keys, Key(f"area: microtrips won, up to {kohonen.hits.max():,}", INK, "")],
    )


def _silhouettes(clustering: Clustering, keys: Sequence[Key]) -> Chart:
    areas, count = [], 0
    for number, key in enumerate(keys):
        values = np.sort(clustering.silhouettes[clustering.labels == number])[::-1]
        edges = np.unique(np.linspace(0, len(values), MAX_SILHOUETTE_POINTS).astype(int))
        if len(values):
            areas.append(
                Area(count + edges.repeat(2)[1:-1].astype(float), values[edges[:-1]].repeat(2), key.colour)
            )
        count += len(values)
    return Chart(
        "Silhouettes",
        Axis.over("Microtrips (count, best first)", 0, count, steps=min(count, 6)),
        Axis.around("Silhouette (-1 to 1)", clustering.silhouettes, 1),
        areas=areas,
        lines=[Line(np.array([0.0, count]), np.full(2, clustering.silhouette), width=1, dashed=True)],
        keys=[*keys, Key("mean", INK, DASHES)],
    )
