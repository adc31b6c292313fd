"""The actions that a finding can propose. `registry` lists them."""
