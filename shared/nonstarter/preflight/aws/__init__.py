"""Judges jobs and queues of AWS Batch."""
