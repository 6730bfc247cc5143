# Simulated data. The bursary truly adds 4 credits.
study: discontinuity
title: Does a bursary help students earn credits? (simulated data)

data:
  source: discontinuity.csv
  id: student

trial:
  treatment: {column: bursary}
  strategies: {treated: Bursary, control: No bursary}
  time_zero: Enrolment, when family income is assessed
  follow_up: The first year of study
  outcomes:
    - {column: credits, type: continuous, label: first-year credit, unit: points, assume: {spread: 7, effect: 4}}
  estimand: LATE

covariates: {school_grade: numeric, first_generation: numeric}

design:
  strategy: discontinuity
  running: income
  cutoff: 30
  gates: {min_density_p: 0.01, min_continuity_p: 0.01}

analyses:
  - {name: primary, estimator: local_linear}
  - {name: unadjusted, estimator: local_linear, adjusted: false}
  - {name: narrow, estimator: local_linear, bandwidth: 4}
