"""Add the shared keywords to a model function's signature, docstring and errors, and record its call."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches

from rocreg.data import options
from rocreg.errors import InputError, format_values
from rocreg.formula.scope import capture_names
from rocreg.results.base import ModelCall, Result

_PARAMETERS = {
    "{data}": options.DATA_PARAMETER,
    "{status}": options.STATUS_PARAMETERS,
    "{control}": options.CONTROL_PARAMETERS,
    "{shared}": options.SHARED_PARAMETERS,
}


def decorate_model_function[**Arguments, Fit: Result](
    function: Callable[Arguments, Fit],
) -> Callable[Arguments, Fit]:
    """Decorate `function(formula, data, *, ..., **shared)`, and fill _PARAMETERS into its docstring."""
    signature, keyword_only = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    model_parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    shared = [
        inspect.Parameter(f.name, keyword_only, default=f.default, annotation=f.type)
        for f in fields(options.Options)
    ]
    signature = signature.replace(parameters=model_parameters + shared)

    @functools.wraps(function)
    def call_model(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Fit:
        for name in kwargs.keys() - signature.parameters.keys():
            advice = f"It takes {format_values(signature.parameters, 30)}."
            if close_matches := get_close_matches(name, signature.parameters, n=1):
                advice = f"Did you mean {close_matches[0]}=?"
            raise InputError(f"{function.__name__}() has no keyword {name}=. {advice}")
        arguments = dict(signature.bind(*args, **kwargs).arguments)
        with capture_names() as captured:
            fit = function(*args, **kwargs)
        formula, data = arguments.pop("formula").strip(), arguments.pop("data", None)
        object.__setattr__(fit, "_call", ModelCall(call_model, formula, data, arguments, captured))
        return fit

    text = inspect.cleandoc(function.__doc__ or "")
    for key, parameters in _PARAMETERS.items():
        text = text.replace(key, textwrap.dedent(parameters))
    call_model.__doc__, call_model.__signature__ = text, signature  # type: ignore[attr-defined]
    return call_model
