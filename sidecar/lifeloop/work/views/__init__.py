"""Summaries of a goal: a goal goes in, and a value comes out."""
