"""What is stored of a goal, and the queries that read and write it."""
