"""References and case generators, a module for each family. Every module here is imported."""
