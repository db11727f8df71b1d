import hashlib
import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest
from built_cycles import HOSTILE, built, hostile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageChops, ImageColor
from scipy.cluster.hierarchy import dendrogram

import cycletap
from cycletap.output.report import picture
from cycletap.output.report.charts import CLASS_COLOURS, Axis
from cycletap.output.report.classes import class_charts


class Page(HTMLParser):
    def __init__(self, cycle):
        super().__init__()
        self.elements, self.text = [], ""
        self.html = cycle.files()["report.html"].decode()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, name):
        return [attributes[name] for _, attributes in self.elements if name in attributes]


@pytest.mark.parametrize(
    ("options", "present", "absent"),
    [
        ({}, {"Dendrogram", "Grade", "The cycle's grade"}, {"Self-organising map"}),
        ({"method": "fit", "duration": 120, "graded": False}, {"Dendrogram"}, {"Grade", "The cycle's grade"}),
        ({"method": "som"}, {"Self-organising map"}, {"Dendrogram"}),
        ({"method": "kmeans"}, set(), {"Dendrogram", "Self-organising map"}),
        ({"minutes": 8, "duration": 200}, {"Dendrogram"}, set()),
    ],
)
def test_each_kind_of_build_gets_its_charts(options, present, absent):
    page = Page(built(**options))
    charts = set(page.values("aria-label"))
    assert charts >= present | {"The cycle's speed", "Raw and filtered speed", "Variance explained"}
    assert charts >= {"Microtrips in component space", "Silhouettes", "Cycle minus driving"}
    assert not charts & absent
    assert not re.search(r"\b(nan|inf|None)\b", page.html)


def test_every_axis_has_a_unit():
    labels = re.findall(r'class="(?:above">\s*<span|below")>([^<]*)', Page(built()).html)
    assert len(labels) > 20
    assert [label for label in labels if not re.search(r"\(.+\)$", label)] == []


def test_the_drawn_speed_is_the_cycle_s():
    cycle = built()
    page = Page(cycle)
    line = next(attributes["d"] for _, attributes in page.elements if attributes.get("class") == "line")
    x, y = np.array(line.strip("M").removesuffix("h0").split(), float).reshape(-1, 2).T / 10_000
    top_kmh = float(re.search(r'<text y="0.00%"[^>]*>(\d+)', page.html)[1])
    assert x * cycle.analysis.duration_s == pytest.approx(cycle.trace.time_s, abs=0.1)
    assert (1 - y) * top_kmh == pytest.approx(cycle.trace.speed_kmh, abs=0.02)


@pytest.mark.parametrize("minutes", [30, 12 * 60])
def test_the_dendrogram_is_scipy_s(minutes):
    analysis = built(minutes=minutes).analysis
    *ours, _cut = class_charts(analysis.clustering, analysis.classes)[1].lines
    theirs = dendrogram(analysis.clustering.dendrogram.linkage, len(ours) // 2 + 1, "lastp", no_plot=True)
    legs = [
        (x[leg] / 10 + 0.5, y[leg], y[1])
        for x, y in zip(theirs["icoord"], theirs["dcoord"], strict=True)
        for leg in (0, 3)
    ]
    assert np.array(sorted((line.x[0], *line.y[:2]) for line in ours)) == pytest.approx(
        np.array(sorted(legs))
    )


def test_the_page_names_its_csv_and_lists_warnings_and_regulatory_cycles():
    cycle = hostile()
    text = Page(cycle).text
    assert hashlib.sha256(cycle.files()["cycle.csv"]).hexdigest() in text
    assert "warning number 99" in text
    assert all(name in text for name in ("NEDC", "WLTC class 3b", "UDDS", "FTP-75", "HWFET", "US06"))


def test_names_stay_text_and_nothing_is_fetched():
    page = Page(hostile())
    assert HOSTILE.replace("\x1b", " ") in page.text
    assert not {tag for tag, _ in page.elements} & {"script", "img", "a", "iframe"}
    assert set(page.values("href")) <= {"data:,", "#dot0", "#dot1", "#dot2"}


def test_the_size_is_bounded_whatever_the_data():
    cycle, rng = hostile(), np.random.default_rng(0)
    labels, rows = rng.integers(3, size=200_000), 7201
    clustering = replace(
        cycle.analysis.clustering,
        scores=rng.normal(size=(len(labels), 3)),
        labels=labels,
        silhouettes=rng.random(len(labels)),
        dendrogram=None,
    )
    analysis = replace(
        cycle.analysis,
        speed_kmh=rng.uniform(0, 130, rows),
        grade_pct=rng.normal(size=rows),
        class_numbers=np.arange(rows) // 4 % 3,
        pieces=cycle.analysis.pieces[:1] * (rows // 4),
        clustering=clustering,
    )
    assert len(replace(cycle, analysis=analysis).files()["report.html"]) < 2_000_000


def test_simulated_data_is_called_simulated_everywhere():
    real = built()
    simulated = replace(real, settings={**real.settings, "simulated": True})
    assert "Simulated data" in simulated.summary()
    assert "Simulated data" in Page(simulated).text
    assert "Simulated" not in Page(real).text
    assert simulated.to_json()["simulated"]
    pictures = (Image.open(io.BytesIO(cycle.files()["cycle.png"])) for cycle in (real, simulated))
    assert ImageChops.difference(*pictures).getbbox()[3] < picture.TOP


def test_the_picture_colours_each_piece_by_its_class():
    analysis = built().analysis
    image = Image.open(io.BytesIO(built().files()["cycle.png"]))
    for piece in analysis.pieces:
        time_s = piece.start_s + analysis.speed_kmh[piece.start_s :][: piece.duration_s].argmax()
        x = picture.LEFT + (picture.RIGHT - picture.LEFT) * time_s / analysis.duration_s
        assert image.getpixel((int(x), picture.SPEED_BOTTOM - 4)) == ImageColor.getrgb(
            CLASS_COLOURS[piece.class_number]
        )


@given(st.lists(st.floats(-1e5, 1e5).map(lambda value: round(value, 6)), min_size=1, max_size=4))
def test_an_axis_holds_its_values_between_a_few_true_ticks(values):
    axis = Axis.around("", values)
    assert axis.low - 1e-9 <= min(values) <= max(values) <= axis.high + 1e-9
    assert 2 <= len(axis.ticks) <= 9
    assert [float(text.replace(",", "")) for text in axis.ticks.values()] == pytest.approx(list(axis.ticks))


def test_a_test_bench_s_identical_microtrips_still_make_a_page():
    speed_kmh = np.tile(np.r_[np.zeros(10), np.arange(0.0, 40, 4), np.arange(40.0, 0, -4)], 30)
    table = pa.table({"time_s": np.arange(900), "speed_kmh": speed_kmh, "grade_pct": np.zeros(900)})
    cycle = replace(cycletap.build(table, duration=120), excerpt=None)
    assert not re.search(r"\b(nan|inf|None)\b", Page(cycle).html + cycle.summary())
