"""Goals and todos that several agents share. A change and its receipt commit together.

Others enter through the modules at its top. Below those, each line imports only from those under:

    handlers   have a context, and read logs, git and files
    access     finds a goal, and opens its transaction
    harness    serves harnesses alone; beside it, `plan` reads checklists and `changes` git
    views      turn a goal into what a reader sees
    rules      decide what a request may change
    store      holds the tables and the queries
"""
