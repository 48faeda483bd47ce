"""The dev team: specialists that plan, write, test and review a change."""
