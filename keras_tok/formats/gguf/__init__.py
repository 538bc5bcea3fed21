"""The tokenizer within a `.gguf` model, as llama.cpp runs it."""
