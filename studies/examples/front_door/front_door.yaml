# Simulated data: see SOURCE.md.
study: front_door
title: Does coaching help members to lose weight? (simulated data)

data:
  source: members.csv
  id: member

trial:
  treatment: {column: coached}
  strategies: {treated: Coaching, control: No coaching}
  time_zero: The day on which coaching was offered
  follow_up: Six months
  outcomes:
    - {column: weight_change, type: continuous, label: weight change, unit: kg}
    - {column: met_goal, type: binary, label: meeting the fitness goal}
  estimand: ATE

covariates:
  age: numeric

# Driven members take up coaching, and would lose weight anyway. Nobody measured their drive.
dag: |
  dag {
    drive [latent]
    drive -> {coached weight_change met_goal}
    age -> {coached exercised weight_change}
    coached -> exercised -> {weight_change met_goal}
  }

design:
  strategy: front_door
  mediators: {exercised: categorical}

analyses:
  - {name: primary, estimator: front_door}
  - {name: goal, estimator: front_door, outcome: met_goal, measure: ratio}
