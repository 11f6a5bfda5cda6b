# Times glmmTMB and glmer for glmm.py. Arguments: a table of y, group and predictors; the peers.
arguments <- commandArgs(trailingOnly = TRUE)
sites <- read.csv(arguments[1])
predictors <- setdiff(names(sites), c("y", "group"))
model <- reformulate(c(predictors, sprintf("I(%s^2)", predictors), "(1 | group)"), "y")

peers <- list(
  glmmTMB = function(rows) glmmTMB::glmmTMB(model, rows, family = binomial),
  glmer = function(rows) {
    control <- lme4::glmerControl(optimizer = "bobyqa", calc.derivs = FALSE)
    lme4::glmer(model, rows, binomial, control = control)
  }
)

results <- lapply(arguments[-1], function(name) {
  loadNamespace(if (name == "glmer") "lme4" else name)
  time <- system.time({
    fit <- peers[[name]](sites)
    predict(fit, sites, re.form = NA, type = "response")
  })
  seconds <- time[["user.self"]] + time[["sys.self"]]
  list(program = name, seconds = seconds, loglik = sprintf("%.4f", as.numeric(logLik(fit))))
})
cat(jsonlite::toJSON(results, auto_unbox = TRUE), "\n")
