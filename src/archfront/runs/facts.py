"""What a run stores beside its trials, each fact with its type."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from archfront.data.manifest import Manifest
from archfront.errors import InputError
from archfront.runs.audit import Audit
from archfront.runs.database import Database
from archfront.runs.inheritance import Comparison, Inheritance
from archfront.runs.spec import Plan, SearchSpec, Setup
from archfront.runs.trial import Trial
from archfront.runs.validation import Validation

T = TypeVar("T")


class Fact(Generic[T]):
    """Reads as None until it is stored."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, facts: "Facts", owner: type) -> T | None:
        stored = facts.database.fact(self._name)
        try:
            return None if stored is None else self.adapter.validate_python(stored)
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{facts.database.path} is damaged (in `{self._name}`): restore it from a copy") from None

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self._kind)


@dataclass(frozen=True)
class Writer:
    host: str
    at: float


class Prediction(NamedTuple):
    name: str
    label: str
    predicted: str
    confidence: float


class Facts:
    spec = Fact[SearchSpec](SearchSpec)
    setup = Fact[Setup](Setup)
    plan = Fact[Plan](Plan)
    manifest = Fact[Manifest](
        Annotated[Manifest, PlainValidator(Manifest.from_json), PlainSerializer(Manifest.to_json)]
    )
    validation = Fact[Validation](Validation)
    steps = Fact[dict[str, float]](dict[str, float])  # of `WorkerPool`
    seconds = Fact[float](float)  # spent so far,
    phases = Fact[dict[str, float]](dict[str, float])  # and on what
    writer = Fact[Writer](Writer)
    finished = Fact[bool](bool)
    test_predictions = Fact[list[Prediction]](list[Prediction])
    audit = Fact[Audit](Audit)
    inheritance = Fact[Inheritance](Inheritance)
    comparison = Fact[Comparison](Comparison)
    # Users get these as they are: `inspect --json`, `run.model`, and the report's thumbnails.
    data = Fact[dict[str, Any]](dict[str, Any])
    model = Fact[dict[str, Any]](dict[str, Any])
    members = Fact[dict[str, dict[str, Any]]](dict[str, dict[str, Any]])  # as `model`, by each tested trial's number
    mistakes = Fact[list[dict[str, Any]]](list[dict[str, Any]])

    def __init__(self, database: Database) -> None:
        self.database = database

    def update(self, trials: Iterable[Trial] = (), **facts: Any) -> None:
        """In one transaction."""
        self.database.write(as_stored(facts), trials)


def as_stored(facts: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: None if value is None else vars(Facts)[name].adapter.dump_python(value, warnings="error")
        for name, value in facts.items()
    }
