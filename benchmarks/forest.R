# ranger's side of forest.py: Rscript forest.R TRAIN.csv TEST.csv TREES. The response is y.
library(ranger)
arguments <- commandArgs(trailingOnly = TRUE)
train <- read.csv(arguments[1])
test <- read.csv(arguments[2])
x <- train[names(train) != "y"]
# Regression on the 0/1 response grows the same trees as Gini, and predicts the share of votes.
fit <- system.time(model <- ranger(
  x = x, y = train$y, num.trees = as.integer(arguments[3]), mtry = floor(sqrt(ncol(x))),
  min.node.size = 1, oob.error = FALSE, num.threads = 1, seed = 1, verbose = FALSE
))
prediction <- system.time(
  predicted <- predict(model, test, num.threads = 1, verbose = FALSE)$predictions
)
cpu <- function(time) time[["user.self"]] + time[["sys.self"]]
cat(jsonlite::toJSON(
  list(fit = cpu(fit), predict = cpu(prediction), predicted = predicted),
  auto_unbox = TRUE, digits = NA
), "\n")
