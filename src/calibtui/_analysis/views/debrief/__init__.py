"""What games show of their players: wealth as it goes, and the debrief afterwards."""
