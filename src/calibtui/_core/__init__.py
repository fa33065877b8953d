"""The types that every other package shares: messages, events, conditions and errors."""
