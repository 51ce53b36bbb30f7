"""All that differs between the programs that run agents: one folder for each."""
