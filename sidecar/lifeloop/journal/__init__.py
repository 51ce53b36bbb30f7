"""The journal family: what ran in each project. It is kept in the state folder."""
