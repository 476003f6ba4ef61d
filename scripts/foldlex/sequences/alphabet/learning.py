"""Moved to `foldlex.sequences.alphabet.experiment`."""

from foldlex.sequences.alphabet.experiment import learn_alphabet as learn_alphabet
