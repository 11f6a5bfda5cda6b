# The table of Wenger & Olden on given folds, as an R user would make it: glmmTMB, nnet and ranger.
suppressMessages({library(glmmTMB); library(nnet); library(ranger); library(jsonlite)})
sites <- read.csv(commandArgs(TRUE)[1], check.names = FALSE)
predictors <- strsplit(commandArgs(TRUE)[2], ",")[[1]]
terms <- reformulate(c(predictors, sprintf("I(%s^2)", predictors), "(1 | group)"), "observed")

auc <- function(y, score) {
  (mean(rank(score)[y == 1]) - (sum(y) + 1) / 2) / sum(y == 0)
}
net <- function(size) function(train, test) {
  fit <- nnet(train[predictors], train$observed, size = size, entropy = TRUE, trace = FALSE)
  predict(fit, test[predictors])[, 1]
}
models <- list(
  glmm = function(train, test) {
    beta <- fixef(glmmTMB(terms, train, family = binomial))$cond
    x <- as.matrix(test[predictors])
    drop(cbind(1, x, x^2) %*% beta)
  },
  "ann:6" = net(6), "ann:12" = net(12), "ann:18" = net(18),
  rf = function(train, test) {
    fit <- ranger(x = train[predictors], y = train$observed, num.trees = 1000, mtry = 2,
                  min.node.size = 1, num.threads = 1, oob.error = identical(train, test),
                  verbose = FALSE)
    if (identical(train, test)) fit$predictions
    else predict(fit, test[predictors], num.threads = 1, verbose = FALSE)$predictions
  }
)

set.seed(1)
rows <- list()
for (model in names(models)) for (design in c("in-sample", "random:5", "bands:10", "bands:5", "bands:2")) {
  start <- proc.time()
  scores <- sapply(unique(sites[[design]]), function(fold) {
    held <- sites[[design]] == fold
    training <- held == (design == "in-sample")
    scaled <- sites
    scaled[predictors] <- scale(sites[predictors], colMeans(sites[training, predictors]),
                                sapply(sites[training, predictors], sd))
    auc(sites$observed[held], models[[model]](scaled[training, ], scaled[held, ]))
  })
  seconds <- sum((proc.time() - start)[1:2])
  rows[[length(rows) + 1]] <- data.frame(model, design, auc = mean(scores), seconds)
}
cat(toJSON(do.call(rbind, rows), digits = 8), "\n")
