"""Plain web pages, for the people in a study and for an audience."""
