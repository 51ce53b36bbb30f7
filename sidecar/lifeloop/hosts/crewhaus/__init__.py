"""CrewHaus, whose session logs we read. It has no hooks to set up."""
