"""The internal names that `prsgd_ui` uses, by subject. They are not a public API."""
