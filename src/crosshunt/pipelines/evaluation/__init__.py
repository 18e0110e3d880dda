"""Measure results. Only this stage sees a target's truth."""
