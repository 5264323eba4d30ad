"""Sizes past which input is refused at once; docs/limits.md gives the reasons."""

MAX_MODEL_CHARACTERS = 100_000
MAX_TERMS = 5_000
MAX_VARIABLES = 150  # items times waves
MAX_FACTORS = 50
MAX_GROUPS = 200
MAX_WAVES = 12
MAX_CATEGORIES = 15
MIN_CLUSTERS = 10  # in each group
