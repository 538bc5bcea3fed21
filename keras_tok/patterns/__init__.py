"""Regular expressions of other libraries, read exactly or refused."""
