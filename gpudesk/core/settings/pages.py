"""How the site's pages look."""

from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.values import AbsolutePath, Section

# Where black and white text have the same contrast, which is above 4.5.
EVEN_LUMINANCE = 0.179


class Pages(Section):
    logo: AbsolutePath | None = None
    """A PNG or SVG file on the hub's machine that its account can read. In dark mode it stands on white."""
    colour: Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$", description='a colour like "#1f6aa5"')] = (
        "#1f6aa5"
    )
    """Of the main buttons and the top edge. The text on it is black or white, whichever reads better."""
    help: (
        Annotated[
            str,
            Field(
                pattern=r"^(https?://|mailto:)[^\s<>\"]+$",
                description='an address that starts with "https://" or "mailto:"',
            ),
        ]
        | None
    ) = None
    """Where "ask the administrator" leads."""

    @property
    def text_colour(self) -> str:
        parts = (int(self.colour[at : at + 2], 16) / 255 for at in (1, 3, 5))
        red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
        return "#000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > EVEN_LUMINANCE else "#fff"
