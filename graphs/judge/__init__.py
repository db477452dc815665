"""The judge: scores agents' outputs as ITBench does."""
