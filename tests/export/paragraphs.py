"""Part of the methods text, for tests that cannot afford the refits behind the rest."""

from pages.export import methods


def model_methods(fit):
    parts = (methods._data, methods._model, methods._priors, methods._computation)
    return [" ".join(part(fit)) for part in parts]
