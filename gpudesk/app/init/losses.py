"""What the old hub's profiles had and the new ones lack, each named once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Loss(NamedTuple):
    what: str
    sentence: str = "{}"
    """Those with the same sentence share it."""


def in_sentences(losses: Mapping[str, list[Loss]]) -> Iterator[str]:
    """From the losses of each profile, by its title. "" is a spawner without profiles."""
    titles: dict[Loss, list[str]] = defaultdict(list)
    for title, lost in losses.items():
        for loss in dict.fromkeys(lost):
            titles[loss].append(title)
    together: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for loss, own in titles.items():
        whose = f"The profile{'s' * (len(own) > 1)} " + ", ".join(f'"{title}"' for title in own)
        whose = "The spawner" if own == [""] else "Every profile" if len(own) == len(losses) > 1 else whose
        together[whose, loss.sentence, loss.what if loss.sentence == "{}" else ""].append(loss.what)
    for (whose, sentence, _), things in together.items():
        yield f"{whose}: {sentence.format(', '.join(things))}."
