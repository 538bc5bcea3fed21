"""From what a model wrote to an OpenAI message, in the format that its template shows."""
