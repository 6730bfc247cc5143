# Simulated data: see SOURCE.md.
study: selection
title: Would the inhaler help all patients, and not only those in the registry? (simulated data)

data:
  source: registry.csv
  id: patient

trial:
  eligibility:
    - {label: Aged 40 to 85, where: age BETWEEN 40 AND 85}
  treatment: {column: inhaler}
  strategies: {treated: New inhaler, control: Usual care}
  time_zero: The first prescription
  follow_up: One year
  outcomes:
    - {column: lung_function, type: continuous, label: lung function, unit: points}
    - {column: admitted, type: binary, label: admission to hospital}
  estimand: ATE

covariates:
  age: numeric
  severity: categorical
  smoker: categorical

# The registry draws in younger and sicker patients, whom the inhaler helps most.
dag: |
  dag {
    enrolled [selected]
    {age severity} -> enrolled
    severity -> smoker
    {age severity smoker} -> {inhaler lung_function admitted}
    inhaler -> {lung_function admitted}
  }

design:
  population:
    source: survey.csv
    variables: [age, severity]
    label: all patients with the disease

analyses:
  - {name: primary, estimator: aipw}
  - {name: weighted, estimator: difference}
  - {name: standardized, estimator: standardization}
  - {name: admissions, estimator: aipw, outcome: admitted, measure: ratio}
