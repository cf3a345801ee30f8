"""Reads what `check` is asked, and has it judged."""
