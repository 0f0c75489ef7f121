"""Seeded generators of simulated example studies."""

from rocreg.datasets.designs import lesions, multicentre, survey
from rocreg.datasets.measurement_error import replicates
from rocreg.datasets.paper import paper_study
from rocreg.datasets.studies import screening

__all__ = ["lesions", "multicentre", "paper_study", "replicates", "screening", "survey"]
