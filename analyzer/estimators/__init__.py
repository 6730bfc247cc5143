"""The estimators. Each is one file, and one member of this union."""

from typing import Annotated

from pydantic import Field

from analyzer.estimators.aipw import Aipw
from analyzer.estimators.difference import Difference
from analyzer.estimators.horvitz_thompson import HorvitzThompson
from analyzer.estimators.regression import Regression
from analyzer.estimators.standardization import Standardization

AnyEstimator = Difference | HorvitzThompson | Regression | Standardization | Aipw
Analysis = Annotated[AnyEstimator, Field(discriminator="estimator")]
