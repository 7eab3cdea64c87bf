"""The Python interface: functions that run the tasks, and what they return."""
