"""The user's settings: the configuration file, `.env`, and prompt templates."""
