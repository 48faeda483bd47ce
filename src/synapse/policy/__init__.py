"""The gate, and the rules that it applies to paths, commands, the network and secrets."""
