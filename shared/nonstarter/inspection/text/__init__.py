"""Finds the providers' messages in any text, for the catalogue to explain. It is pure."""
