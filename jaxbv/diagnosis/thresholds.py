"""The one scale on which a diagnosis calls a difference large, or sure."""

# Shares of an error.
TRIFLE = 0.01  # not worth having
LITTLE = 0.05
NOTABLE = 0.10
MUCH = 0.20

# Standard errors.
Z_90 = 1.645  # to either end of a 90% interval
SURE = 2
VERY_SURE = 2.5  # for one of many comparisons, or on the side of a long tail
