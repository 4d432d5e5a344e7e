"""Sentences, made last from facts. A `.jinja` file here holds one topic, and only macros, of one sentence each."""

import re
from collections.abc import Callable
from functools import cache, partial
from inspect import getmembers, isfunction
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from templates import wording

_MACRO = re.compile(r"{%-? macro (\w+)(\(.*?endmacro) -?%}", re.DOTALL)
# Sentences are plain text. Whatever puts one into HTML or Markdown escapes it there.
_environment = Environment(undefined=StrictUndefined, extensions=["jinja2.ext.do"])
_environment.filters.update(getmembers(wording, isfunction))


def say(sentence: str, /, **facts: object) -> str:
    """Returns the text of a macro, named as in "models.promoted", on one line."""
    topic, name = sentence.split(".")
    return " ".join(_call(topic, name, **facts).split())


def _call(topic: str, name: str, /, *values: object, **facts: object) -> str:
    return compiled(topic, name)(*values, **facts)


@cache
def macros(topic: str) -> dict[str, str]:
    """Returns the source of each macro of a topic, from its parameters on."""
    return dict(_MACRO.findall(Path(__file__).with_name(f"{topic}.jinja").read_text(encoding="utf-8")))


@cache
def compiled(topic: str, name: str) -> Callable[..., str]:
    """Returns one macro, which may call the others. A run uses few, and a whole topic takes long to compile."""
    others = {other: partial(_call, topic, other) for other in macros(topic)}
    template = _environment.from_string(f"{{% macro sentence{macros(topic)[name]} %}}", others)
    macro: Callable[..., str] = vars(template.module)["sentence"]
    return macro
