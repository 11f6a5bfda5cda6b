"""GARP, the genetic algorithm for rule-set prediction of Stockwell & Peters (1999)."""

from rangecast.models.garp.estimator import GARP, tally

__all__ = ["GARP", "tally"]
