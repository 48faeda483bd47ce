"""Runs that outlive their process: the queue, workers, approvals and schedules. Start at `runtime`."""
