"""Simulates the shipped example `survival`, and prints its true effects: `python -m benchmarks.survival_example`."""

from pathlib import Path

import numpy as np
import polars as pl

from prespec_core.arrays import expit

PEOPLE, HORIZON = 4000, 5
TARGET = Path(__file__).parent.parent / "studies/examples/survival/survival.csv"


def main():
    random = np.random.default_rng(0)
    age = np.clip(random.normal(74, 8, PEOPLE), 50, 95).round()
    decades = (age - 74) / 10
    egfr = np.clip(random.normal(68 - 7 * decades, 15), 20, 120).round()
    kidney = (68 - egfr) / 15
    diabetes, prior_stroke = (random.random((2, PEOPLE)) < expit(np.array([[-1.0], [-1.7]]) + 0.3 * decades)) * 1
    sex = random.choice(["female", "male"], PEOPLE)
    treated = random.random(PEOPLE) < expit(-0.7 + 0.4 * decades + 0.15 * kidney + 0.4 * diabetes + 0.9 * prior_stroke)

    stroke = 0.035 * np.exp(0.45 * decades + 0.1 * kidney + 0.4 * diabetes + 0.8 * prior_stroke + 0.1 * (sex == "male"))
    stroke = stroke * np.array([[1], [0.65]])
    death = 0.035 * np.exp(0.7 * decades + 0.25 * kidney + 0.3 * diabetes)
    stop = np.minimum(random.uniform(3, 9, PEOPLE), random.exponential(30, PEOPLE))
    times = np.stack([stop, random.exponential(1 / np.choose(treated, stroke)), random.exponential(1 / death)])
    baseline = {"age": age.astype(int), "sex": sex, "egfr": egfr.astype(int), "diabetes": diabetes}
    pl.DataFrame({"person": np.arange(1, PEOPLE + 1), **baseline, "prior_stroke": prior_stroke}).with_columns(
        anticoagulant=treated * 1,
        years=np.ceil(100 * times.min(axis=0)) / 100,
        ending=np.array(["censored", "stroke", "death"])[times.argmin(axis=0)],
    ).write_csv(TARGET)

    either = stroke + death
    risks = -stroke / either * np.expm1(-either * HORIZON)
    print("Risks, untreated and treated:", risks.mean(axis=1))
    print("Years without a stroke:", (HORIZON * death / either + risks / either).mean(axis=1))


if __name__ == "__main__":
    main()
