"""What the strategies share that compare the arms directly, once a design has made them alike."""

from designer.build import arrange_adjusted, build_adjusted
from designer.design import Design
from designer.identification import Identification, Question, identify
from designer.missing import Completed
from designer.plan import Brief, DesignPlan
from designer.summary import DesignSummary


class Adjusting(DesignPlan):
    def identify(self, question: Question) -> Identification:
        return identify(question, self.strategy)

    def build(self, completed: Completed, brief: Brief) -> tuple[Design, DesignSummary]:
        return build_adjusted(completed, brief)

    def arrange(self, completed: Completed, brief: Brief) -> Design:
        return arrange_adjusted(completed, brief)
