"""Focus, requirements, plans and proof, kept in a project's `.crewhaus/` folder."""
