"""The estimators. Each is one file, and one member of this union."""

from typing import Annotated, get_args

from pydantic import Field

from analyzer.estimators.aipw import Aipw
from analyzer.estimators.base import Context
from analyzer.estimators.cox import Cox
from analyzer.estimators.did import Did
from analyzer.estimators.difference import Difference
from analyzer.estimators.dml import Dml
from analyzer.estimators.dr_learner import DrLearner
from analyzer.estimators.front_door import FrontDoorFormula
from analyzer.estimators.g_estimation import GEstimation
from analyzer.estimators.horvitz_thompson import HorvitzThompson
from analyzer.estimators.itt import Itt
from analyzer.estimators.kaplan_meier import KaplanMeier
from analyzer.estimators.local_linear import LocalLinear
from analyzer.estimators.msm import Msm
from analyzer.estimators.propensity_standardization import PropensityStandardization
from analyzer.estimators.regression import Regression
from analyzer.estimators.s_learner import SLearner
from analyzer.estimators.standardization import Standardization
from analyzer.estimators.t_learner import TLearner
from analyzer.estimators.tarnet import Tarnet
from analyzer.estimators.tmle import Tmle
from analyzer.estimators.two_stage import TwoStage
from analyzer.estimators.x_learner import XLearner

AnyEstimator = (
    Difference
    | HorvitzThompson
    | Regression
    | Standardization
    | Aipw
    | PropensityStandardization
    | Tmle
    | GEstimation
    | Msm
    | KaplanMeier
    | Cox
    | Itt
    | TwoStage
    | LocalLinear
    | FrontDoorFormula
    | Did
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
