"""Focus, requirements, plans and proof, in files that people and other programs also edit."""
