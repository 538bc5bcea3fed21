"""The only code that imports tensorflow-text or knows the private format of an op."""
