"""Passes an outside agent's requests on to its model, untranslated."""
