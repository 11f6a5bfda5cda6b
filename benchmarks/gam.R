# Times mgcv for gam.py. Arguments: a table of y and predictors; the peers.
arguments <- commandArgs(trailingOnly = TRUE)
sites <- read.csv(arguments[1])
suppressMessages(library(mgcv))
model <- reformulate(sprintf('s(%s, bs = "cr", k = 10)', setdiff(names(sites), "y")), "y")

peers <- list(
  bam = function() bam(model, binomial, sites, discrete = TRUE),
  gam = function() gam(model, binomial, sites, method = "REML")
)

results <- lapply(arguments[-1], function(name) {
  times <- c()
  while (length(times) < 10 && sum(times) < 3) {
    time <- system.time(fitted <- predict(peers[[name]](), sites, type = "response"))
    times <- c(times, time[["user.self"]] + time[["sys.self"]])
  }
  list(program = paste("mgcv", name), seconds = min(times), fitted = as.numeric(fitted))
})
cat(jsonlite::toJSON(results, auto_unbox = TRUE, digits = 8), "\n")
