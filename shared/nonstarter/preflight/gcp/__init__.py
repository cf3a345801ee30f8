"""Judges jobs of Google Cloud Batch."""
