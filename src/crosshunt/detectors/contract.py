"""What every estimator promises: scikit-learn's interface, checked settings, and a clear error before `fit`.

Importing scikit-learn takes about a second, which most jobs have no use for. So `Estimator` borrows the
methods of scikit-learn's `BaseEstimator` when they are first called. An estimator with an `X, y` interface
also inherits from scikit-learn's classes, after this one.
"""

from typing import Any, Self

from crosshunt.bundle import Storable
from crosshunt.checks import check_settings, settings_of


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
        return sorted(settings_of(cls))

    def __sklearn_tags__(self) -> Any:
        inherited = getattr(super(), "__sklearn_tags__", None)
        return inherited() if inherited else _base().__sklearn_tags__(self)

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("_") for name in vars(self))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.get_params(deep=False).items())
        return f"{type(self).__name__}({settings})"

    def check_settings(self) -> None:
        """Refuse a setting that its annotation does not allow. Every `fit` starts with this."""
        check_settings(self)

    def check_fitted(self) -> None:
        """Raise scikit-learn's `NotFittedError` if `fit` has not run."""
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit, or load a saved one."
            )


def _base() -> Any:
    from sklearn.base import BaseEstimator

    return BaseEstimator
