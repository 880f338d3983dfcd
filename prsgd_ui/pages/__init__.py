"""A package or module for each page, and the menu and lessons that list them. No page imports another."""
