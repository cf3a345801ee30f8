"""Judges a Nextflow pipeline by its resolved configuration."""
