"""One night of pretraining, and the champion that the nights keep."""
