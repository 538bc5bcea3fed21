"""Reads and writes JSON for a whole batch at once, as Python's `json` does, with no loop over it.

lexemes -> strings, numbers -> reader -> document, the index that callers look things up in
writing: the other spellings of a value, such as with an indent
"""
