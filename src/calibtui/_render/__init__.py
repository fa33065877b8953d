"""Draws results: as text for the terminal, as SVG or PNG, and as HTML."""
