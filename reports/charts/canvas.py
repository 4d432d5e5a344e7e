"""Figures of a fixed size in millimetres, in the reports' one style.

Text stays text in the SVG, so Pango draws it with the page's fonts, in any script, and a reader can search it.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import matplotlib
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from reports.document import Chart

INK, BLUE, RED, AMBER, GREY, PALE, PALE_BLUE = (
    "#1b2430", "#1f5a96", "#b3261e", "#c98a00", "#6b7480", "#e4e7eb", "#b9d0e8",
)  # fmt: skip
FULL_MM, HALF_MM, THIRD_MM = 182.0, 89.0, 58.0
MM_PER_INCH = 25.4
RASTER_DPI = 220

matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "tuyere",
        "text.parse_math": False,
        "font.family": "DejaVu Sans",
        "font.size": 6.5,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.edgecolor": GREY,
        "axes.linewidth": 0.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": 6.5,
        "axes.titley": 1.0,
        "axes.titlepad": 3,
        "xtick.color": GREY,
        "ytick.color": GREY,
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "xtick.major.size": 2,
        "ytick.major.size": 2,
        "xtick.major.width": 0.5,
        "ytick.major.width": 0.5,
        "xtick.major.pad": 2,
        "ytick.major.pad": 2,
        "lines.linewidth": 1.0,
        "lines.markersize": 3.5,
        "legend.frameon": False,
        "legend.handlelength": 1.6,
        "legend.handletextpad": 0.5,
        "legend.columnspacing": 1.2,
        "legend.borderaxespad": 0,
        "legend.borderpad": 0.2,
    }
)
# Matplotlib only measures the text, so a glyph that its own font lacks does no harm.
warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font", UserWarning)


@dataclass(frozen=True)
class Margins:
    """In millimetres. Fixed, because a layout engine draws every figure twice."""

    left: float = 14
    right: float = 2
    top: float = 5
    bottom: float = 9


class Canvas:
    """Panels stacked in the given proportions."""

    def __init__(
        self, width_mm: float, height_mm: float, margins: Margins | None = None, panels: Sequence[float] = (1,)
    ) -> None:
        self.width_mm, self.height_mm, self.margins = width_mm, height_mm, margins or Margins()
        self.figure = Figure((width_mm / MM_PER_INCH, height_mm / MM_PER_INCH), dpi=RASTER_DPI, frameon=False)
        gap_mm = 2.5
        room_mm = height_mm - self.margins.top - self.margins.bottom - gap_mm * (len(panels) - 1)
        top_mm = height_mm - self.margins.top
        self.panels: list[Axes] = []
        for part in panels:
            panel_mm = room_mm * part / sum(panels)
            self.panels.append(self._add_panel(top_mm - panel_mm, panel_mm))
            top_mm -= panel_mm + gap_mm
        self.axes = self.panels[0]

    def _add_panel(self, bottom_mm: float, height_mm: float) -> Axes:
        left_mm = self.margins.left
        width_mm = self.width_mm - left_mm - self.margins.right
        axes = self.figure.add_axes(
            (left_mm / self.width_mm, bottom_mm / self.height_mm, width_mm / self.width_mm, height_mm / self.height_mm),
            facecolor="none",
        )
        for axis, ticks in ((axes.xaxis, width_mm // 11), (axes.yaxis, height_mm // 5)):
            axis.set_major_locator(MaxNLocator(min(max(int(ticks), 3), 7), steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 9):z,.10g}".replace("-", "−")))
        axes.xaxis.set_label_coords(0.5, -5 / height_mm)
        label_lines = 2 if left_mm > 15 else 1
        axes.yaxis.set_label_coords(-(left_mm - 3.2 * label_lines) / width_mm, 0.5)
        return axes

    def legend(self, marker_scale: float = 1, *, left: bool = False) -> None:
        """One line above the first panel, naming what any panel labelled."""
        entries = {
            label: handle
            for axes in self.panels
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if entries:
            self.axes.legend(
                entries.values(),
                entries,
                loc="lower left" if left else "lower right",
                bbox_to_anchor=(0 if left else 1, 1.02),
                ncols=len(entries),
                markerscale=marker_scale,
            )

    def colour_scale(self, coloured: ScalarMappable, label: str, ticks: dict[float, str]) -> None:
        """In the right margin."""
        panel = self.axes.get_position()
        place = (panel.x1 + 2 / self.width_mm, panel.y0, 1.6 / self.width_mm, min(panel.height, 36 / self.height_mm))
        scale = self.figure.colorbar(coloured, self.figure.add_axes(place))
        scale.set_ticks(list(ticks), labels=list(ticks.values()))
        scale.ax.set_ylabel(label)
        scale.ax.yaxis.set_label_coords(4.5 if len(ticks) > 2 else 2, 0.5)
        scale.ax.spines[:].set_visible(False)

    def chart(self, title: str, note: str = "") -> Chart:
        svg = BytesIO()
        self.figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        return Chart(title, svg.getvalue(), self.width_mm, note)
