"""The layer through which Python programs, the command line and the window use CastClaw.

This module imports nothing, so that the argument parser can load `option_parsers` quickly.
"""
