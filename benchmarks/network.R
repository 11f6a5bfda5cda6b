# Time one fit and one prediction of nnet. Arguments: training CSV, test CSV, seeds, node counts.
suppressMessages({library(nnet); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
train <- as.matrix(read.csv(arguments[1]))
test <- as.matrix(read.csv(arguments[2]))
y <- train[, 1]

run <- function(hidden, seed) {
  set.seed(seed)
  x <- scale(train[, -1])
  fit <- nnet(x, y, size = hidden, entropy = TRUE, maxit = 100, trace = FALSE, MaxNWts = 20000)
  predict(fit, scale(test[, -1], attr(x, "scaled:center"), attr(x, "scaled:scale")))[, 1]
}

results <- lapply(as.integer(arguments[-(1:3)]), function(hidden) {
  lapply(seq_len(as.integer(arguments[3])), function(seed) {
    # R's clock counts milliseconds, so small fits are timed in batches.
    batch <- max(1, 2000 %/% nrow(train))
    time <- system.time(for (i in seq_len(batch)) predicted <- run(hidden, seed))
    list(seconds = (time[["user.self"]] + time[["sys.self"]]) / batch, predicted = predicted)
  })
})
cat(toJSON(results, digits = NA, auto_unbox = TRUE), "\n")
