"""The handlers of each product's runs."""
