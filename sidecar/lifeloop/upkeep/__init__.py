"""`check`, `export` and `import`, which span the families."""
