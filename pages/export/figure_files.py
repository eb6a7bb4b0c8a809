"""Restyle charts for print, and render them as files."""

import textwrap
from typing import Any

from pages.export.figures import Figure
from pages.export.rendering import Format, convert, draw
from pages.export.subject import ExportedOutcome

INK = "#1A1C20"


def to_svg(subject: ExportedOutcome, figure: Figure, *, titled: bool = True) -> str:
    """Render a figure as SVG in the print style."""
    return draw(print_spec(subject, figure, titled=titled))


def to_file(subject: ExportedOutcome, figure: Figure, kind: Format) -> bytes:
    """Render a figure, with its title, as an SVG, PNG or PDF file."""
    return convert(to_svg(subject, figure), kind)


def print_spec(subject: ExportedOutcome, figure: Figure, *, titled: bool = True) -> dict[str, Any]:
    """Return a figure's Vega-Lite specification, dark on white. With `titled`, add a title and subtitle."""
    spec: dict[str, Any] = _uncut(figure.chart().to_dict(validate=False))
    config = spec.setdefault("config", {})
    config["axis"] = config.get("axis", {}) | {"gridColor": "#E8E9EC"}
    config |= {"aria": False, "background": "white", "padding": 14}
    if "width" in spec:
        spec["width"] = figure.width
    if titled:
        outcome = subject.fit.settings.outcome.strip()
        spec["title"] = {
            "text": textwrap.wrap(figure.title, 70),
            "subtitle": textwrap.wrap(
                " · ".join(filter(None, [outcome, subtitle(subject, figure.scaled)])), 100
            ),
            **{"anchor": "start", "frame": "bounds", "offset": 16, "color": INK, "fontSize": 17},
            **{"subtitleFontSize": 13, "subtitlePadding": 6, "subtitleColor": "#50545C"},
        }
    return spec


def subtitle(subject: ExportedOutcome, scaled: bool = True) -> str:
    """Return a figure's subtitle: the scale, interval level, number of studies, and whether they are simulated."""
    fit, units = subject.fit, subject.fit.units
    scale = f"Standardised, in {units.name}" if units.display.is_standardised else f"Scale: {units.name}"
    parts = [scale * scaled, f"{units.level_name}s", fit.study_count]
    return " · ".join(filter(None, [*parts, "Simulated data" if subject.simulated else ""]))


def _uncut(part: Any) -> Any:
    """Remove the limits on label length from a specification, since on paper the figure can grow instead."""
    if isinstance(part, list):
        return list(map(_uncut, part))
    if isinstance(part, dict):
        return {key: 0 if key in ("limit", "labelLimit") else _uncut(value) for key, value in part.items()}
    return part
