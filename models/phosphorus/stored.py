"""Fitted parts as strict JSON, so that the usual model loads without any machine-learning library."""

from functools import partial
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from models.common.contracts import Floats

_ARRAY_AS_LISTS = core_schema.no_info_plain_validator_function(
    partial(np.asarray, dtype=float),
    serialization=core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist),
)
Array = Annotated[Floats, GetPydanticSchema(lambda *_: _ARRAY_AS_LISTS)]


class Stored(BaseModel):
    """A part of a model's recipe or state."""

    model_config = ConfigDict(frozen=True)
