"""Times and lengths of time, as people say them."""

from datetime import datetime, tzinfo


def in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 1:
        return "under a minute"
    if minutes >= 72 * 60:
        return f"{round(minutes / 1440)} days"
    hours, minutes = divmod(minutes, 60)
    return " ".join(f"{amount} {unit}" for amount, unit in [(hours, "h"), (minutes, "min")] if amount)


def local(zone: tzinfo, moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M}"
