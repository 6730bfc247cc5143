# Those who quit smoking in NHEFS, each beside a smoker who was as likely to quit.
study: matching
title: How much weight did quitting add, beside matched smokers?

data:
  source: nhefs.csv
  id: seqn

trial:
  treatment: {column: qsmk, treated: 1, control: 0}
  strategies: {treated: Quit smoking, control: Keep smoking}
  time_zero: The examination of 1971 to 1975
  follow_up: Until the 1982 examination for weight, and until 1992 for death
  outcomes:
    - {column: wt82_71, type: continuous, missing: weight, label: weight gain, unit: kg}
    - {column: death, type: binary, label: death by 1992}
  estimand: ATT

covariates:
  age: numeric
  sex: categorical
  race: categorical
  education: categorical
  smokeintensity: numeric
  smokeyrs: numeric
  exercise: categorical
  active: categorical
  wt71: numeric

design:
  adjust: {method: nearest, ratio: 2, caliper: 0.2}

analyses:
  - {name: primary, estimator: standardization, subgroups: [sex], sensitivity: [e_value]}
  - {name: unmodelled, estimator: difference}
  - {name: mortality, estimator: difference, outcome: death, measure: ratio}
multiplicity: holm
