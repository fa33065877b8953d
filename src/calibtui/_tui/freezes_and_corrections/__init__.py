"""Keeping honest in the app: freezes and corrections, behind one key."""
