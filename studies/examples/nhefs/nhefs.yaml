# The study of chapters 12 and 13 of Hernán and Robins, Causal Inference: What If (2020).
study: nhefs
title: Does quitting smoking cause weight gain?

data:
  source: nhefs.csv
  id: seqn

trial:
  eligibility:
    - {label: Smokers aged 25 to 74, where: age BETWEEN 25 AND 74}
  treatment: {column: qsmk, treated: 1, control: 0}
  strategies: {treated: Quit smoking, control: Keep smoking}
  time_zero: The examination of 1971 to 1975
  follow_up: Until the 1982 examination for weight, and until 1992 for death
  outcomes:
    - {column: wt82_71, type: continuous, missing: weight, label: weight gain, unit: kg}
    - {column: death, type: binary, label: death by 1992}
  estimand: ATE

assumptions:
  treatment_versions: >-
    Quitting at any time before 1982, by any means, counts as one strategy. The estimate averages over
    the times and ways in which these people quit.
  no_interference: One person's quitting is taken not to change another's weight; the sample is national.
  measurement_error: Smoking is self-reported, and so is quitting. Weight was measured at both examinations.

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

dag: |
  dag {
    {age sex race education} -> {smokeintensity smokeyrs exercise active wt71} -> {qsmk wt82_71 death}
    {age sex race education} -> {qsmk wt82_71 death}
    qsmk -> {wt82_71 death}
    {age sex race education} <-> {age sex race education}
    {smokeintensity smokeyrs exercise active wt71} <-> {smokeintensity smokeyrs exercise active wt71}
  }

design:
  propensity:
    model: logistic
    terms: >-
      sex + race + age + I(age^2) + education + smokeintensity + I(smokeintensity^2)
      + smokeyrs + I(smokeyrs^2) + exercise + active + wt71 + I(wt71^2)
  adjust: {method: weighting}
  gates: {max_smd: 0.1}

analyses:
  - {name: primary, estimator: difference}
  - {name: doubly_robust, estimator: aipw}
  - {name: standardized, estimator: standardization}
  - {name: mortality, estimator: difference, outcome: death, measure: ratio}
