"""The rules of `check`: whether a job can start, judged before it is submitted."""
