"""Imports a user's table: file → `Sheet` → `Column`s → `Design` → `TableProblem`."""
