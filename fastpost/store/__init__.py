"""Where draws go: memory, or a chain file. Nothing else knows that file's layout."""
