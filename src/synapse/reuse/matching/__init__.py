"""The stages that match a request to a function without a trained model."""
