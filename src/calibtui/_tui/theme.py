"""Textual themes made from the palettes that the charts use."""

from textual.theme import Theme

from calibtui._render.palette import DARK, LIGHT, Palette

PALETTES = {"dark": DARK, "light": LIGHT}


def theme_of(name: str, palette: Palette) -> Theme:
    return Theme(
        name,
        primary=palette.primary,
        secondary=palette.measured,
        accent=palette.confidence,
        success=palette.good,
        warning=palette.warning,
        error=palette.bad,
        foreground=palette.text,
        background=palette.background,
        surface=palette.surface,
        panel=palette.surface,
        dark=name == "dark",
        variables={
            "muted": palette.muted,
            "faint": palette.faint,
            "footer-key-foreground": palette.primary,
            "footer-description-foreground": palette.muted,
            "footer-background": palette.surface,
            "block-cursor-background": f"{palette.primary} 28%",
            "block-cursor-foreground": palette.text,
            "block-cursor-blurred-background": f"{palette.primary} 14%",
            "block-cursor-blurred-text-style": "bold",
            "scrollbar": palette.faint,
            "scrollbar-background": palette.background,
        },
    )
