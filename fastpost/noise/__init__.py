"""The noise on a task's data."""
