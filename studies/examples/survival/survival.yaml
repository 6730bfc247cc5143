# The data are simulated, and say nothing about any real drug. SOURCE.md gives the true effects.
study: survival
title: Does an anticoagulant prevent strokes? (simulated data)

data:
  source: survival.csv
  id: person

trial:
  eligibility:
    - {label: Aged 50 or more, where: age >= 50}
  treatment: {column: anticoagulant}
  strategies: {treated: Start an anticoagulant, control: Start none}
  time_zero: The diagnosis of atrial fibrillation
  follow_up: Until a stroke, death, loss to follow-up or the end of the study
  outcomes:
    - column: years
      type: time_to_event
      event: ending
      event_value: stroke
      competing: [death]
      label: stroke
      unit: years
      assume: {event_rate: 0.2, effect: -0.05}
  estimand: ATE

covariates:
  age: numeric
  sex: categorical
  egfr: numeric
  diabetes: categorical
  prior_stroke: categorical

design:
  adjust: {method: weighting}

analyses:
  - {name: risk, estimator: kaplan_meier, horizon: 5, sensitivity: [e_value, placebo]}
  - {name: risk_ratio, estimator: kaplan_meier, horizon: 5, measure: ratio}
  - {name: years_without, estimator: kaplan_meier, horizon: 5, measure: rmst_difference}
  - {name: hazard, estimator: cox}
