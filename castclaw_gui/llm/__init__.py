"""The Ollama client, its prompts, and the grounding of its replies."""
