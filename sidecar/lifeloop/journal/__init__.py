"""The journal family: what the user said, what the plan was, and what ran, in each project."""
