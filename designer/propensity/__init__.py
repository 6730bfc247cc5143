"""Models of the propensity score. A model is one file, and one member of this union."""

from typing import Annotated

from pydantic import Field

from designer.propensity.gradient_boosting import GradientBoosting
from designer.propensity.known import Known
from designer.propensity.lasso import Lasso
from designer.propensity.logistic import Logistic
from designer.propensity.neural_network import NeuralNetwork
from designer.propensity.random_forest import RandomForest
from prespec_core.settings import defaulting

AnyPropensity = Logistic | GradientBoosting | RandomForest | Lasso | NeuralNetwork | Known
Propensity = Annotated[AnyPropensity, Field(discriminator="model"), defaulting("model", "logistic")]
