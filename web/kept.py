"""A value that is slow to make, kept until what it was made from changes."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock

from plant.errors import TuyereError


@dataclass(frozen=True)
class _Made[Value]:
    key: object
    hint: object
    outcome: Value | TuyereError


class Kept[Value]:
    """One thread makes the value, and the others that need it wait. A refusal is kept like a value."""

    def __init__(self) -> None:
        self._made: _Made[Value] | None = None
        self._making = Lock()

    def get(self, make: Callable[[], Value], key: object, hint: object = None) -> Value:
        """Returns the value for this key.

        A new `hint` also has it made again, but meanwhile callers that give no hint still get the former value.
        """
        if (made := self._current(key, hint)) is None:
            with self._making:
                if (made := self._current(key, hint)) is None:
                    try:
                        made = _Made(key, hint, make())
                    except TuyereError as refusal:
                        made = _Made(key, hint, refusal)
                    self._made = made
        if isinstance(made.outcome, TuyereError):
            raise made.outcome.with_traceback(None)
        return made.outcome

    def _current(self, key: object, hint: object) -> _Made[Value] | None:
        made = self._made
        return made if made and made.key == key and hint in (None, made.hint) else None
