"""From a preset's name, a folder, a repository or a file to a Spec, a class name and options."""
