"""The estimators. Each is one file, and one member of this union."""

from typing import Annotated, get_args

from pydantic import Field

from analyzer.estimators.aipw import Aipw
from analyzer.estimators.base import Context
from analyzer.estimators.difference import Difference
from analyzer.estimators.dml import Dml
from analyzer.estimators.dr_learner import DrLearner
from analyzer.estimators.horvitz_thompson import HorvitzThompson
from analyzer.estimators.regression import Regression
from analyzer.estimators.s_learner import SLearner
from analyzer.estimators.standardization import Standardization
from analyzer.estimators.t_learner import TLearner
from analyzer.estimators.tarnet import Tarnet
from analyzer.estimators.x_learner import XLearner

AnyEstimator = (
    Difference
    | HorvitzThompson
    | Regression
    | Standardization
    | Aipw
    | Dml
    | SLearner
    | TLearner
    | XLearner
    | DrLearner
    | Tarnet
)
Analysis = Annotated[AnyEstimator, Field(discriminator="estimator")]


def estimators_for(context: Context) -> list[str]:
    """The names of those that suit a study."""
    kinds = (kind for kind in get_args(AnyEstimator) if not kind.model_construct().misfit(context))
    return [get_args(kind.model_fields["estimator"].annotation)[0] for kind in kinds]
