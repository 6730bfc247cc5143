"""What both stages stand on: errors, settings, formulas, model matrices, regression, parallel work."""
