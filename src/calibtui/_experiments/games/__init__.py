"""The contract game: dealing offers, playing a match, and settling it."""
