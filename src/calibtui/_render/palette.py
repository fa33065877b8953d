"""The colours of every chart and card. Colour never carries a meaning on its own."""

from typing import NamedTuple


class Palette(NamedTuple):
    background: str
    surface: str
    text: str
    muted: str
    faint: str
    primary: str
    confidence: str
    measured: str
    good: str
    bad: str
    warning: str
    added: str  # backgrounds of a diff's lines
    removed: str

    def of_outcome(self, outcome: str) -> str:
        colours = {"pass": self.good, "fail": self.bad, "running": self.primary}
        return colours.get(outcome, self.warning)

    def of_tone(self, tone: str) -> str:
        """Return the colour of a figure's or a table's `Tone`."""
        return {
            "auto": self.primary,
            "pass": self.good,
            "fail": self.bad,
            "stated": self.confidence,
            "measured": self.measured,
            "notable": self.warning,
            "plain": self.text,
            "reference": self.muted,
        }[tone]


DARK = Palette(
    background="#12151c",
    surface="#1d222e",
    text="#dde3ee",
    muted="#8f9bb3",
    faint="#465068",
    primary="#6cb2ff",
    confidence="#c9a2ff",
    measured="#4fd6c8",
    good="#6fdc8c",
    bad="#ff7a85",
    warning="#f2c166",
    added="#16301f",
    removed="#3a1c22",
)
LIGHT = Palette(
    background="#fbfaf7",
    surface="#eeece6",
    text="#232834",
    muted="#5f687a",
    faint="#b4b9c4",
    primary="#1561c0",
    confidence="#7436c9",
    measured="#007d76",
    good="#17772f",
    bad="#c4232f",
    warning="#955d00",
    added="#dcf3e0",
    removed="#fbe0e0",
)
# For the command line, where the background is unknown: mid tones that read on either.
EITHER = DARK._replace(
    text="default",
    muted="#808896",
    faint="#6b7280",
    primary="#3d8bea",
    confidence="#9d6be8",
    measured="#12a39a",
    good="#2fa14c",
    bad="#e5484d",
    warning="#c28a12",
)

OUTCOME_MARKS = {
    "ungraded": "○",
    "pass": "✔",
    "fail": "✘",
    "error": "!",
    "interrupted": "■",
    "running": "●",
}
