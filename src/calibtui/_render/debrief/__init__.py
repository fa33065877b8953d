"""The contract game's debrief: its figures, its sentences, and the views that draw them."""

from calibtui._render.debrief.analysis import Debrief, debrief, debrief_record
from calibtui._render.debrief.sentences import findings
from calibtui._render.debrief.views import VIEWS, View

__all__ = ["VIEWS", "Debrief", "View", "debrief", "debrief_record", "findings"]
