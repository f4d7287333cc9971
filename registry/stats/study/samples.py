"""One study's paired predictions and observations, checked."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from registry.domain.errors import InvalidValue
from registry.stats.scales import Floats, as_floats
from registry.stats.study.groups import Groups, Ints, Mask
from registry.stats.study.rounding import gap

LARGEST = 1e100
"""Beyond any measurement, and small enough to square."""


@dataclass(frozen=True)
class LogLine:
    """ln O is normal about intercept + slope × ln P."""

    intercept: float
    slope: float
    sd: float
    shifts: Floats
    """A row per participant: what they do to the intercept, the slope and the log of the SD."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    """A row per sample. What is missing is NaN, as is `observed` below quantification."""

    predicted: Floats
    observed: Floats
    participants: Groups
    occasions: Groups
    """The occasions of all participants, each a group of its own."""
    hours: Floats
    lloq: Floats
    lower: Floats
    upper: Floats
    npde: Floats
    interval_level: float | None
    unit: str | None
    log_line: LogLine | None = None
    """From which the samples below quantification are completed; see `line.with_log_line`."""

    @classmethod
    def of(
        cls,
        *,
        predicted: ArrayLike,
        observed: ArrayLike,
        participants: ArrayLike | None = None,
        unit: str | None = None,
        hours: ArrayLike | None = None,
        occasions: ArrayLike | None = None,
        blq: ArrayLike | None = None,
        lloq: ArrayLike | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        interval_level: float | None = None,
        npde: ArrayLike | None = None,
    ) -> "Samples":
        """Without `participants`, each sample is from another person. `lloq` may be one number."""
        predictions = numbers("predicted", predicted)
        size = len(predictions)
        if not size:
            raise InvalidValue("There are no samples. Give at least one.", "predicted")
        if interval_level is not None and not 0 < interval_level < 1:
            raise InvalidValue("Give the level as a fraction, such as 0.9.", "interval_level")

        absent = np.broadcast_to(np.nan, size)

        def column(name: str, values: ArrayLike | None) -> Floats:
            return absent if values is None else _sized(name, numbers(name, values), size)

        flags = column("blq", blq)
        flags = np.where(np.isnan(flags), 0, flags)
        observations = np.where(flags, np.nan, column("observed", observed))
        people = Groups(np.arange(size), size)
        if participants is not None:
            people = _groups(_labels("participants", participants, size))
            _refuse("participants", _missing(participants), "is missing. Give each sample an ID")
        visits = people
        if occasions is not None:
            visit = _groups(_labels("occasions", occasions, size))
            visits = _groups(people.codes * visit.count + visit.codes)
        samples = cls(
            predicted=predictions,
            observed=observations,
            participants=people,
            occasions=visits,
            hours=column("hours", hours),
            lloq=column("lloq", np.full(size, lloq) if np.isscalar(lloq) else lloq),
            lower=column("lower", lower),
            upper=column("upper", upper),
            npde=column("npde", npde),
            interval_level=interval_level,
            unit=unit,
        )
        _refuse("blq", (flags != 0) & (flags != 1), "is neither true nor false. Use 1 or 0")
        _refuse("predicted", np.isnan(predictions), "is missing. Leave that sample out")
        _refuse("observed", samples.blq & (flags == 0), "is missing. Leave it out, or mark it blq")
        _refuse("lloq", samples.lloq <= 0, "is not positive. Use NaN for an unknown limit")
        _refuse("lower", samples.lower > samples.upper, "is above upper. Swap the two")
        return samples

    def __len__(self) -> int:
        return len(self.predicted)

    def __getitem__(self, rows: Mask) -> "Samples":
        return self if rows.all() else self.take(rows)

    def take(self, rows: Mask | Ints) -> "Samples":
        columns: dict[str, Any] = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray | Groups)
        }
        return replace(self, **columns)

    @property
    def blq(self) -> Mask:
        return np.isnan(self.observed)

    @property
    def censored(self) -> Mask:
        """Below a limit that is known."""
        return self.blq & ~np.isnan(self.lloq)

    @property
    def completable(self) -> Mask:
        """Censored, and with a place on the log line."""
        return self.censored & (self.predicted > 0) & (self.log_line is not None)

    @property
    def blq_predicted_below(self) -> int:
        return int(np.sum(self.blq & (gap(self.predicted, self.lloq) < 0)))

    def with_half_the_limit(self) -> "Samples":
        return replace(self, observed=np.where(self.blq, self.lloq / 2, self.observed))


def numbers(name: str, values: ArrayLike) -> Floats:
    try:
        column = as_floats(values)
    except (TypeError, ValueError) as error:
        raise InvalidValue(f"{name} must hold only numbers: {error}.", name) from None
    if column.ndim != 1:
        raise InvalidValue(f"{name} must be a flat list of numbers.", name)
    _refuse(name, np.abs(column) > LARGEST, "is infinite or far too large. Correct it")
    return column


def _labels(name: str, values: ArrayLike, size: int) -> NDArray[Any]:
    labels = _sized(name, np.asarray(values), size)
    return labels.astype(str) if labels.dtype == object else labels


def _missing(values: ArrayLike) -> Mask:
    labels = np.asarray(values)
    if labels.dtype.kind in "iuf":
        return np.asarray(np.isnan(labels))
    return np.isin(labels.astype(str), ["", "nan", "None", "<NA>"])


def _groups(labels: NDArray[Any]) -> Groups:
    distinct, codes = np.unique(labels, return_inverse=True)
    return Groups(codes, len(distinct))


def _sized(name: str, column: NDArray[Any], size: int) -> NDArray[Any]:
    if column.shape != (size,):
        raise InvalidValue(
            f"{name} has {column.size:,} values and predicted has {size:,}. "
            "Give a flat list with one value per sample.",
            name,
        )
    return column


def _refuse(name: str, wrong: Mask, complaint: str) -> None:
    if wrong.any():
        raise InvalidValue(f"Value {wrong.argmax() + 1:,} of {name} {complaint}.", name)
