"""Stored forecasts as columns, and the rules for selecting, grouping and counting them."""
