"""Filtering, smoothing, Viterbi and EM, for any `model.operator.Operator`."""
