"""Recipes and fitted state as strict JSON, so that a model loads without pickle and without a learning library."""

from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema, ValidationError
from pydantic_core import core_schema

from models.common.contracts import Floats, Json
from plant.errors import UnloadableModel

_ARRAY_AS_LISTS = core_schema.no_info_plain_validator_function(
    partial(np.asarray, dtype=float),
    serialization=core_schema.plain_serializer_function_ser_schema(np.ndarray.tolist),
)
Array = Annotated[Floats, GetPydanticSchema(lambda *_: _ARRAY_AS_LISTS)]


class Stored(BaseModel):
    """A part of a model's recipe or state. Its field names are the stored keys, so renaming one is a new format."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def load(cls, record: Json) -> Self:
        """Returns the part that a record holds. A missing, unknown or mistyped key raises `UnloadableModel`."""
        try:
            return cls.model_validate(record)
        except ValidationError as error:
            first = error.errors()[0]
            raise UnloadableModel(f"{cls.__name__}.{'.'.join(map(str, first['loc']))}: {first['msg']}") from error

    def but(self, **changes: object) -> Self:
        """Returns a copy with other values in these fields."""
        return self.model_copy(update=changes)

    def dump(self) -> Json:
        """Returns the record that `load` reads."""
        return self.model_dump(mode="json")
