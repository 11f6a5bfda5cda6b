# Time one fit and one prediction of maxnet. Arguments: a CSV with the response first, the classes.
suppressMessages({library(maxnet); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
y <- table[[1]]
x <- table[-1]
seconds <- function(time) time[["user.self"]] + time[["sys.self"]]

fitting <- system.time(fit <- maxnet(y, x, maxnet.formula(y, x, classes = arguments[2])))
predicting <- system.time(predicted <- predict(fit, x, type = "cloglog")[, 1])
result <- list(seconds = seconds(fitting) + seconds(predicting), predicted = unname(predicted))
cat(toJSON(result, digits = NA, auto_unbox = TRUE), "\n")
