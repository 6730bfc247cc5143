"""How often the check of heterogeneity rejects, on simulated cohorts: `python -m benchmarks.heterogeneity`."""

import argparse

import numpy as np

from analyzer.sample import FrozenDesign, Sample
from benchmarks.intervals.learners import RIGHT, WRONG, analysis, protocol, world
from designer.missing import complete
from prespec_core.native_threads import reproducible_arithmetic
from studies.protocol.model import Protocol

SETTINGS = {
    "constant effect, right scores": (RIGHT, 0.0),
    "constant effect, wrong scores": (WRONG, 0.0),
    "varying effect, right scores": (RIGHT, 0.5),
}
LEARNERS = [analysis(name) for name in ("t_learner", "x_learner", "dr_learner")]


def slopes(propensity, varies, rows, number):
    plan = Protocol.model_validate({"study": "check", "data": {"source": "none"}, **protocol(propensity, LEARNERS)})
    drawn = world(np.random.default_rng(number), rows, varies=varies)
    completed = complete(drawn.cohort, None)
    frozen = FrozenDesign(plan.design.arrange(completed, plan.brief), completed, plan.brief, "a")
    sample = Sample(frozen, plan.trial.outcomes[0], drawn.sealed["y"])
    # The slope does not depend on the out-of-fold effects, so those are not learned.
    return [one.checked(one.learning(sample), np.zeros(rows))["heterogeneity"].slope for one in plan.analyses]


@reproducible_arithmetic()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--rows", type=int, default=1000)
    asked = parser.parse_args()
    print("| setting | learner | runs | p < 0.05, % | confirmed, % | mean z | SD of z |\n" + "| --- " * 7 + "|")
    for name, (propensity, varies) in SETTINGS.items():
        runs = [slopes(propensity, varies, asked.rows, number) for number in range(asked.runs // (5 if varies else 1))]
        for learner, found in zip(LEARNERS, zip(*runs, strict=True), strict=True):
            z = np.array([one.estimate / one.se for one in found if one])
            figures = (
                f"{100 * np.mean(abs(z) > 1.96):.1f} | {100 * np.mean(z > 1.96):.1f} | {z.mean():.2f} | {z.std():.2f}"
            )
            print(f"| {name} | {learner['estimator']} | {z.size} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
