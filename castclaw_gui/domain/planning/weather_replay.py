"""The result of replaying each past year's weather on next year's calendar."""

from datetime import date

from pydantic import NaiveDatetime

from castclaw_gui.system.value import Value


class WeatherYear(Value):
    """The year ahead under the weather of one past year."""

    label: str
    """Such as "2013", or "2013/14" for twelve months that do not start in January."""
    peak: float
    peak_time: NaiveDatetime
    """The local time, in the year ahead, of the highest expected value."""
    energy: float
    actual_peak: float | None
    """The target's maximum in the weather year itself; None if most of its values are missing."""
    monthly_peaks: tuple[float, ...]


class WeatherReplay(Value):
    """The distribution of the peak and the energy of the year ahead, over past weather."""

    columns: tuple[str, ...]
    start: NaiveDatetime
    end: NaiveDatetime
    """The local time of the last step."""
    is_energy: bool
    """Whether an energy is the target times hours, as for a load in MW. Otherwise it is the sum."""
    years: tuple[WeatherYear, ...]
    path_count: int
    normal_peak: float
    high_peak: float
    """Like `high_energy`, the value that one year in ten exceeds."""
    normal_energy: float
    high_energy: float
    months: tuple[str, ...]
    """The label of each of `WeatherYear.monthly_peaks`."""
    mean_error: float
    """The mean absolute error of the weather model on weeks that were left out of its fit."""
    holidays: tuple[date, ...] = ()
    """The public holidays that the model was given."""
