# Simulated data. Attending truly lowers blood pressure by 5 mmHg.
study: instrument
title: Does an exercise class lower blood pressure? (simulated data)

data:
  source: instrument.csv
  id: patient
  cluster: clinic

trial:
  treatment: {column: attended}
  strategies: {treated: Attend the class, control: Stay away}
  time_zero: The day on which half of the clinics, drawn by lot, invited their patients
  follow_up: Six months
  outcomes:
    - {column: sbp, type: continuous, label: systolic pressure, unit: mmHg, assume: {spread: 13, effect: -5}}
  estimand: LATE

covariates: {age: numeric, diabetes: numeric, region: categorical}

dag: |
  dag {
    motivation [latent]
    invited -> attended -> sbp
    {age diabetes region motivation} -> {attended sbp}
  }

design:
  strategy: instrument
  instruments: [invited]

analyses:
  - {name: compliers, estimator: two_stage}
  - {name: as_invited, estimator: itt}
