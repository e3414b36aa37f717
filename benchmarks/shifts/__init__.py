"""The yardstick for how good our models are. docs/shifts.md gives the method."""
