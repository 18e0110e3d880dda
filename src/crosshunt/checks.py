"""Check an estimator's settings against the annotations of its constructor."""

from inspect import Parameter, signature
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from crosshunt.errors import UserError


def settings_of(cls: type) -> dict[str, Any]:
    """The annotation of each named argument of the constructor."""
    hints = get_type_hints(cls.__init__, include_extras=True)  # type: ignore[misc]
    arguments = signature(cls).parameters.values()
    return {each.name: hints[each.name] for each in arguments if each.kind is not Parameter.VAR_KEYWORD}


def check_settings(estimator: object) -> None:
    """Refuse a setting that its annotation does not allow."""
    for name, annotation in settings_of(type(estimator)).items():
        value = getattr(estimator, name)
        config: Any = {"arbitrary_types_allowed": True}
        try:
            TypeAdapter(tuple[annotation], config=config).validate_python((value,))  # type: ignore[valid-type]
        except ValidationError as errors:
            cause = errors.errors()[0]["msg"].replace("Input should", "it should")
            raise UserError(f"{type(estimator).__name__}: {name}={value!r}: {cause}.") from errors
