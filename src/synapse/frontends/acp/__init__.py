"""The Agent Client Protocol frontend, through which editors use Synapse."""
