"""The default strategy, which joins the model of concepts and the smooth model."""
