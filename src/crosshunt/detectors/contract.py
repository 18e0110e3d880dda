"""What every estimator promises: scikit-learn's interface, checked settings, and a clear error before `fit`.

Importing scikit-learn takes about a second, which most jobs have no use for. So `Estimator` borrows the
methods of scikit-learn's `BaseEstimator` when they are first called. An estimator with an `X, y` interface
also inherits from scikit-learn's classes, after this one.
"""

from typing import Any, Self, get_type_hints

from pydantic import TypeAdapter, ValidationError

from crosshunt.bundle import Storable
from crosshunt.errors import UserError


class Estimator(Storable):
    """The constructor only stores settings, and their annotations limit them. Learnt fields end in `_`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's settings."""
        return _base().get_params(self, deep)

    def set_params(self, **settings: Any) -> Self:
        """Change settings by name."""
        return _base().set_params(self, **settings)

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return sorted(_annotations(cls))

    def __sklearn_tags__(self) -> Any:
        inherited = getattr(super(), "__sklearn_tags__", None)
        return inherited() if inherited else _base().__sklearn_tags__(self)

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("_") for name in vars(self))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in _annotations(type(self)))
        return f"{type(self).__name__}({settings})"

    def check_settings(self) -> None:
        """Refuse a setting that its annotation does not allow. Every `fit` starts with this."""
        for name, annotation in _annotations(type(self)).items():
            value = getattr(self, name)
            allowed: TypeAdapter[Any] = TypeAdapter(
                tuple[annotation], config={"arbitrary_types_allowed": True}
            )  # type: ignore[valid-type]
            try:
                allowed.validate_python((value,))
            except ValidationError as errors:
                cause = errors.errors()[0]["msg"].replace("Input should", "it should")
                raise UserError(f"{type(self).__name__}: {name}={value!r}: {cause}.") from errors

    def check_fitted(self) -> None:
        """Raise scikit-learn's `NotFittedError` if `fit` has not run."""
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit, or load a saved one."
            )


def _annotations(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls.__init__, include_extras=True)  # type: ignore[misc]
    return {name: hint for name, hint in hints.items() if name != "return"}


def _base() -> Any:
    from sklearn.base import BaseEstimator

    return BaseEstimator
