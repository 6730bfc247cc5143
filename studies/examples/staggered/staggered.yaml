# Simulated data: SOURCE.md says how they were made, and gives the true effects.
study: staggered
title: Does a pharmacist's review cut antibiotic prescribing? (simulated data)

data:
  source: staggered.csv
  id: clinic
  period: year

trial:
  treatment: {column: review}
  strategies: {treated: Pharmacist's review, control: Usual care}
  time_zero: The year in which a clinic's reviews start
  follow_up: Until 2022
  outcomes:
    - {column: prescriptions, type: continuous, label: antibiotic prescribing, unit: "per 1,000 patients"}
  estimand: ATT

assumptions:
  treatment_versions: Every clinic's review is taken to be the same service.
  no_interference: Patients are taken not to change clinic to get a prescription.

covariates:
  older: numeric
  rural: categorical

# Clinics with a habit of heavy prescribing tend to start reviews, and nobody measured the habit.
dag: |
  dag {
    habit [latent]
    {habit older rural} -> {review prescriptions}
    review -> prescriptions
  }

design:
  strategy: difference_in_differences
  gates: {min_trend_p: 0.05}

analyses:
  - {name: primary, estimator: did, comparison: never_treated}
  - {name: not_yet_treated, estimator: did, comparison: not_yet_treated}
