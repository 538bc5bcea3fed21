"""Text to ids, a module or a folder for each stage."""
