"""What a reader takes from a sentence or a chart: the printed numbers, and where the marks lie on the axes."""

import re
from decimal import Decimal

import numpy as np
import pytest
import vl_convert

_NUMBER = re.compile(r"−?\d[\d,]*(?:\.\d+)?")


def numbers(text):
    """Exactly as printed, so that they can be added without error."""
    return [Decimal(found.replace("−", "-").replace(",", "")) for found in _NUMBER.findall(text)]


def values(estimates, factor=100):
    return [factor * estimate.value for estimate in estimates]


def ends(estimates, factor=100):
    return factor * np.array([(estimate.lower, estimate.upper) for estimate in estimates]).T


def near(expected):
    """Equal to these as far as an axis can be read."""
    expected = np.array(expected, dtype=float)
    return pytest.approx(expected, abs=0.002 * np.abs(expected).max())


class Drawn:
    """A chart as Vega draws it. Places are read off the axes' own labels, not from the specification."""

    def __init__(self, chart, panel=None):
        spec = chart.to_dict()
        cells = [cell for rows in spec["datasets"].values() for row in rows for cell in row.values()]
        assert not any(isinstance(cell, list | dict) for cell in cells), "a screen cannot draw such a cell"
        root = vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]
        if panel is not None:
            root = next(node for node in _nodes(root) if node.get("name") == f"concat_{panel}_group")
        self.nodes = list(_nodes(root))

    def layers(self, kind):
        """The items of each layer of this kind of mark, in the order drawn."""
        return [n["items"] for n in self.nodes if n.get("role") == "mark" and n["marktype"] == kind]

    def texts(self):
        """Every label and title, with the lines of each apart."""
        items = (item for node in self.nodes if node.get("marktype") == "text" for item in node["items"])
        return [str(line) for item in items for line in np.atleast_1d(item.get("text", ""))]

    def read(self, items, *channels, log=False):
        """The values at which these items lie: one array, or a row for each channel such as x and x2."""
        pixels, values = self._ticks(channels[0][0])
        slope, intercept = np.polyfit(pixels, np.log(values) if log else values, 1)
        found = np.array([[slope * item[channel] + intercept for item in items] for channel in channels])
        found = np.exp(found) if log else found
        return found if len(channels) > 1 else found[0]

    def _ticks(self, axis):
        for node in self.nodes:
            if node.get("role") == "axis-label" and len({item[axis] for item in node["items"]}) > 1:
                ticks = [(item[axis], numbers(item["text"])) for item in node["items"]]
                if all(len(found) == 1 for _, found in ticks):
                    return [pixel for pixel, _ in ticks], [float(found[0]) for _, found in ticks]
        raise AssertionError(f"The chart has no {axis} axis with numbers")


def _nodes(node):
    yield node
    for child in node.get("items", ()):
        yield from _nodes(child)


def numbered_axes(spec):
    """The title, and the places and values of the visible numbers, of each axis that is meant to have numbers."""
    axes = []
    for axis in _nodes(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]):
        if axis.get("role") != "axis":
            continue
        parts = {node.get("role"): node.get("items") for node in _nodes(axis)}
        if "axis-label" not in parts:
            continue
        labels = [item for item in parts["axis-label"] if item.get("opacity") and item.get("x") is not None]
        labels = [item for item in labels if item.get("y") is not None]
        if labels and not all(numbers(str(item["text"])) for item in labels):
            continue  # its labels are names
        along = "x" if len({item["x"] for item in labels}) > 1 else "y"
        title = " ".join(str(item["text"]) for item in parts.get("axis-title", ()))
        values = [float(numbers(str(item["text"]))[0]) for item in labels]
        axes.append((title, [item[along] for item in labels], values))
    return axes
