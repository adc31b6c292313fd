"""The steps that change a project: running models, judging candidates and publishing versions."""
