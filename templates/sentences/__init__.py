"""Sentences, made last from facts. A `.jinja` file here holds one topic, and each of its macros one sentence."""

from functools import cache
from inspect import getmembers, isfunction

from jinja2 import Environment, PackageLoader, StrictUndefined

from templates import wording

# Sentences are plain text. Whatever puts one into HTML or Markdown escapes it there.
_environment = Environment(loader=PackageLoader("templates", "sentences"), undefined=StrictUndefined)
_environment.filters.update(getmembers(wording, isfunction))


@cache
def _topic(name: str) -> object:
    return _environment.get_template(f"{name}.jinja").module


def say(sentence: str, /, **facts: object) -> str:
    """The text of a macro, named as in "models.promoted", on one line."""
    topic, macro = sentence.split(".")
    return " ".join(getattr(_topic(topic), macro)(**facts).split())
