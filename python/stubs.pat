# What nanobind's stubgen is to write beside, or in place of, what it finds in kiln._core.

kiln._core.__prefix__:
    # Written by scripts/python-stubs, from the signatures in python/core.
    # Comparisons build expressions, and a function of scalars gives a scalar.
    # mypy: disable-error-code="override, overload-overlap"

kiln._core.__suffix__:
    __version__: str

kiln._core.Schedule.__hash__:
    __hash__: None  # type: ignore[assignment]
