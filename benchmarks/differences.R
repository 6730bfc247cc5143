# Usage: Rscript differences.R FILE FORMULA COMPARISON. Prints the overall effect and the event study, as JSON.
suppressMessages({ library(did); library(data.table) })
asked <- commandArgs(TRUE)
panel <- fread(asked[1])
cells <- att_gt("y", "year", "unit", "first", xformla = as.formula(asked[2]), data = panel, control_group = asked[3],
                base_period = "universal", bstrap = FALSE, cband = FALSE)
overall <- aggte(cells, type = "simple")
by_time <- aggte(cells, type = "dynamic")
cat(jsonlite::toJSON(list(estimate = overall$overall.att, se = overall$overall.se, times = I(by_time$egt),
                          effects = I(by_time$att.egt), errors = I(by_time$se.egt)), auto_unbox = TRUE, digits = NA))
