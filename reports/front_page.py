"""Page one of either report: the units' summaries joined into one verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from reports.document import Chart, Concern, Item, Report, Summary
from templates.wording import clipped

HEADLINE_WIDTH = 89
ROOM_FOR_UNITS = 2
"""With more units, each gets one sentence, and its chart moves to its own pages."""


@dataclass(frozen=True)
class FrontPage:
    summaries: Sequence[Summary]
    simulated: bool

    @property
    def roomy(self) -> bool:
        return len(self.summaries) <= ROOM_FOR_UNITS

    @property
    def fills_page(self) -> bool:
        """Otherwise the monthly report's next part starts on page one."""
        return not self.roomy or sum(summary.chart is not None for summary in self.summaries) > 1

    @property
    def concern(self) -> Concern:
        return min((summary.concern for summary in self.summaries), default=Concern.NONE)

    @property
    def headline(self) -> str:
        """The worst unit first. Those that do not fit are counted."""
        phrases = [f"{clipped(summary.unit, 20)} {summary.phrase}" for summary in self._worst_first()]
        for count in range(len(phrases), 0, -1):
            left_out = [f"{len(phrases) - count} more"] if count < len(phrases) else []
            headline = "; ".join(phrases[:count] + left_out)
            if len(headline) <= HEADLINE_WIDTH or count == 1:
                return clipped(headline, HEADLINE_WIDTH) if len(headline) > HEADLINE_WIDTH else headline
        return "No furnace or converter to report on"

    @property
    def paragraphs(self) -> list[str]:
        return [" ".join(summary.sentences[: None if self.roomy else 1]) for summary in self._worst_first()]

    @property
    def attention(self) -> list[tuple[str, Item]]:
        """With their units. Within a level of concern the units take turns, so that none crowds out another."""
        ranked = [
            (item.concern, turn, summary.unit, item)
            for summary in self.summaries
            for turn, item in enumerate(summary.attention)
        ]
        return [(unit, item) for _, _, unit, item in sorted(ranked, key=lambda entry: entry[:2])]

    def displaced_chart(self, summary: Summary) -> Chart | None:
        """Returns the unit's chart, if page one has no room for it."""
        return None if self.roomy else summary.chart

    def report(self, pdf: bytes) -> Report:
        """Returns the PDF with page one's words for its email."""
        label = ["Simulated data: no figure comes from a real plant."] if self.simulated else []
        paragraphs = [" ".join(summary.sentences) for summary in self._worst_first()]
        actions = [f"{unit}: {item.text}" for unit, item in self.attention if item.concern is not Concern.NONE]
        return Report(self.headline, "\n\n".join(label + paragraphs), pdf, actions)

    def _worst_first(self) -> list[Summary]:
        return sorted(self.summaries, key=lambda summary: summary.concern)
