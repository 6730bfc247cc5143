# One design job with MatchIt: match, check balance, estimate. Prints the estimate and the total distance.
# usage: Rscript designs.R cohort.csv JOB
arguments <- commandArgs(TRUE)
options(optmatch_max_problem_size = Inf)
cohort <- data.table::fread(arguments[1], stringsAsFactors = TRUE, data.table = FALSE)
covariates <- setdiff(names(cohort), c("id", "drug", "cost"))
formula <- reformulate(covariates, "drug")
labs <- grep("^lab", covariates, value = TRUE)
# Given factors, MatchIt measures a slightly different distance than over their indicators.
if (startsWith(arguments[2], "mahalanobis")) columns <- model.matrix(formula, cohort)[, -1]
on_logit <- function(...) MatchIt::matchit(formula, cohort, link = "linear.logit", ...)
design <- switch(arguments[2],
  nearest = on_logit(caliper = 0.2),
  ratio_exact = on_logit(caliper = 0.2, ratio = 2, exact = ~region),
  replacement = on_logit(replace = TRUE),
  mahalanobis = on_logit(mahvars = ~columns),
  mahalanobis_caliper = on_logit(mahvars = ~columns, caliper = 0.2),
  optimal = on_logit(method = "optimal"),
  stratification = on_logit(method = "subclass", subclass = 20),
  full = on_logit(method = "full"),
  exact = MatchIt::matchit(reformulate(setdiff(covariates, labs), "drug"), cohort, method = "exact"),
  coarsened_exact = MatchIt::matchit(formula, cohort, method = "cem", cutpoints = sapply(labs, function(lab) c(50, 1e3), simplify = FALSE))
)
balance <- summary(design, pair.dist = FALSE)
cohort$weight <- design$weights
cohort$set <- if (is.null(design$subclass)) cohort$id else as.integer(design$subclass)
cohort$score <- design$distance
matched <- cohort[cohort$weight > 0, ]
fit <- lm(cost ~ drug, matched, weights = weight)
variance <- sandwich::vcovCL(fit, matched$set)
total <- NaN
if (arguments[2] %in% c("nearest", "ratio_exact", "optimal", "full")) {
  arms <- split(data.table::as.data.table(matched[c("set", "score")]), matched$drug)
  total <- with(merge(arms[[1]], arms[[2]], by = "set"), sum(abs(score.x - score.y)))
}
cat(format(c(coef(fit)[2], total), digits = 12), "\n")
