"""Compute standard errors, intervals and tests from estimates and their influence functions."""

from rocreg.inference.cohort_design import CohortDesign
from rocreg.inference.covariance import EstimateWithCovariance, JointTest
from rocreg.inference.survey_design import SurveyDesign
from rocreg.inference.variance import VarianceEstimator

__all__ = ["CohortDesign", "EstimateWithCovariance", "JointTest", "SurveyDesign", "VarianceEstimator"]
