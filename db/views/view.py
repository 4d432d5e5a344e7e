"""How a view is declared, and the meanings that several views share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class View:
    name: str
    row: str
    source: str
    columns: dict[str, str]
    """The meaning of each select-list entry, whose last word is the column's name."""


UNIT = "The unit's name in the plant file"
ORIGIN = "live: made as the plant ran. replay: made afterwards, by validation, a backtest or catching up"
PREFERRED = "False for a replay that has a live twin. Filter on it to count each once"
MODEL = "The model, in tuyere.models"
SIGNAL = "The signal's catalogue or plant-file name"
SEGMENT = "A forecast horizon such as '4 h', a regime, or 'all'"
IS_CHAMPION = {"c.unit is not null as is_champion": "Whether the model serves now"}
OF_MODEL = "join models m on m.id = t.model_id left join champions c on c.model_id = m.id"
