"""Colours, based on Okabe and Ito's colour-blind-safe set. A method has the same colour on every page."""

FOREGROUND = "#1c2128"
BACKGROUND = "#ffffff"
GREY = "#6e7781"
GRID = "#e4e7eb"
BLUE = "#0072b2"
GREEN = "#009e73"
VERMILION = "#d55e00"
PURPLE = "#b9619a"
AMBER = "#c98a00"
SKY = "#56b4e9"
VIOLET = "#4b2e83"
FALLBACK_COLOUR = "#7a4a21"


class _ColourMap(dict[str, str]):
    """Colours by name. Indexing with an unlisted name returns `FALLBACK_COLOUR`, without inserting it."""

    def __missing__(self, name: str) -> str:
        return FALLBACK_COLOUR


METHOD_COLOURS = _ColourMap(
    identity=PURPLE,
    sa_rmsprop=BLUE,
    sa_adagrad=GREEN,
    sa_ons=VERMILION,
    classic_rmsprop=SKY,
    classic_adagrad=VIOLET,
    adam=AMBER,
)
INTERVAL_COLOURS = _ColourMap(
    oracle=GREY,
    corrected=GREEN,
    plugin=SKY,
    batch_means=AMBER,
    random_scaling=FOREGROUND,
    equal_batches=PURPLE,
    hulc=VERMILION,
)
# A diverging colour scale, from good through neutral to bad.
DIVERGING = ("#2a6fb0", "#a3c6e4", "#f5f3ef", "#f0b080", "#c2500a")
DASHES = ("solid", "dash", "dot")

# Charts are built in the light colours. In the dark theme, the browser replaces each by its value here.
DARK = {
    FOREGROUND: "#e6e9ed",
    GREY: "#98a2ad",
    GRID: "#2b313a",
    BACKGROUND: "#14171c",
    BLUE: "#4a9fe0",
    GREEN: "#2cc79b",
    VERMILION: "#f5854a",
    PURPLE: "#dd9ac2",
    AMBER: "#f0c040",
    SKY: "#b5e3fb",
    VIOLET: "#b49cf5",
    FALLBACK_COLOUR: "#c9a27e",
    **dict(zip(DIVERGING, ("#4a97dc", "#3f6d9c", "#4a505a", "#9c5c36", "#e87a35"), strict=True)),
}
_ROLE_COLOURS = {
    "ink": FOREGROUND,
    "grey": GREY,
    "grid": GRID,
    "paper": BACKGROUND,
    "holds": GREEN,
    "fails": VERMILION,
}
THEME = {"colours": _ROLE_COLOURS, "dark": DARK}
