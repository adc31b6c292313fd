"""The checks. Each reads a `RunContext` and returns a `Finding`. `registry` lists them."""
