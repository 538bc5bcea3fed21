"""The one way from ids to rows, which all preprocessors take."""
