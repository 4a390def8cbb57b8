"""The README's picture: one front that `photos.py` has left in OUT, beside the scripts. It needs Chromium.

python benchmarks/front_plot.py SHARED OUT SET PICTURE.png
"""

import json
import shutil
import sys
from pathlib import Path

import plotly.graph_objects as go
import timm
import torch
from front import YARDSTICK, YARDSTICK_SIDE, timed_session
from playwright.sync_api import sync_playwright

from archfront.runs.tables import FORMATS

WIDTH, HEIGHT = 860, 430
BLUE, ORANGE, GRID = "#2457c5", "#d9631e", "#e8ebf0"


def script_latencies(shared: Path, probe_side: int) -> dict[str, float]:
    sys.path.append(str(shared / "yardsticks"))
    import fixed_network

    side = fixed_network.LONGEST_SIDE
    networks = {
        "fine-tune": (timm.create_model(YARDSTICK, num_classes=10), YARDSTICK_SIDE),
        "probe": (timm.create_model("vit_small_patch14_dinov2", img_size=probe_side), probe_side),
        "fixed": (fixed_network.network(torch.randn(64, 3, side, side), 48, 10), side),
    }
    return {name: timed_session(network, side)() for name, (network, side) in networks.items()}


def main(shared: str, out: str, name: str, picture: str) -> None:
    logged = map(json.loads, Path(out, "photos.jsonl").read_text().splitlines())
    results = {each["case"][0]: each for each in logged if each["case"][1:] == [name, 0, 300]}
    front = sorted(results["archfront"]["front"], key=lambda member: member["latency"])
    latencies = script_latencies(Path(shared), results["probe"]["side"])
    labels = {"fine-tune": "fine-tuned MobileNetV3", "probe": "DINOv2 probe", "fixed": "fixed network"}
    ours = go.Scatter(
        name="one archfront search, with each file's size",
        x=[member["latency"] for member in front],
        y=[member["error"] for member in front],
        text=[FORMATS["size"](member["size"]) for member in front],
        mode="lines+markers+text",
        textposition="top right",
        cliponaxis=False,
        marker={"size": 11, "color": BLUE},
    )
    theirs = go.Scatter(
        name="ten-line scripts, five minutes each",
        x=[*latencies.values()],
        y=[results[script]["error"] for script in latencies],
        text=[labels[script] for script in latencies],
        mode="markers+text",
        textposition=["bottom left", "top center", "top center"],
        cliponaxis=False,
        marker={"size": 11, "color": ORANGE, "symbol": "diamond"},
    )
    layout = {
        "xaxis": {"title": "milliseconds an image, on one thread", "type": "log", "dtick": 1, "gridcolor": GRID},
        "yaxis": {"title": "test error", "tickformat": ".0%", "rangemode": "tozero", "gridcolor": GRID},
        "legend": {"orientation": "h", "y": 1.1},
        "margin": {"l": 60, "r": 50, "t": 40, "b": 50},
    }
    figure = go.Figure([ours, theirs], layout | {"plot_bgcolor": "white", "width": WIDTH, "height": HEIGHT})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.locator(".plot-container").screenshot(path=picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
