"""How well a model trained on synthetic rows predicts real ones."""
