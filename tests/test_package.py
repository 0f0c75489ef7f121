"""Attributes of the top-level package."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

import rocreg


def test_version_equals_the_distribution_version():
    assert rocreg.__version__ == metadata.version("rocreg")


def test_sklearn_submodule_is_imported_on_first_access():
    script = (
        "import sys; import rocreg; from rocreg import *; print('sklearn' in sys.modules); "
        "print(rocreg.sklearn.MaxAUCClassifier())"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["False", "MaxAUCClassifier()"]


def test_estimators_are_imported_without_pandas():
    """Bootstrap workers import an estimator, and with it the `__init__.py` of each parent package."""
    models = Path(rocreg.__file__).with_name("models")
    modules = [f"rocreg.models.{path.parent.name}.estimator" for path in models.glob("*/estimator.py")]
    assert len(modules) >= 5
    modules += ["rocreg.inference.bootstrap", "rocreg.curves.empirical.measures"]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"pandas", "formulaic", "matplotlib"}.isdisjoint(output.split())
