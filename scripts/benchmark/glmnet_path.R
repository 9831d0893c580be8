# A path in glmnet: `glmnet_path.R lasso|logistic FILE`, as outside.py runs it. Prints its best time and errors.
suppressMessages(library(glmnet))
job <- file(commandArgs(TRUE)[2], "rb")
take <- function(count) readBin(job, "double", count)
shape <- take(3)
penalties <- take(shape[3])
y <- take(shape[1])
fold <- take(shape[1])
X <- matrix(take(shape[1] * shape[2]), shape[1])

predictions <- function(train, ...) predict(glmnet(X[train, ], y[train], ..., standardize = FALSE), X[!train, ])
lasso <- function(train) colMeans((predictions(train, lambda = penalties) - y[!train])^2) / 2
logistic <- function(train) {
  logits <- predictions(train, "binomial", alpha = 0, lambda = penalties / sum(train))
  colMeans(log1p(exp(logits)) - y[!train] * logits)
}

errors_of <- switch(commandArgs(TRUE)[1], lasso = lasso, logistic = logistic)
path <- function() sapply(0:max(fold), function(k) errors_of(fold != k))
seconds <- Inf
for (i in 1:3) seconds <- min(seconds, system.time(errors <- path())[["elapsed"]])
cat(format(c(seconds, errors), digits = 15))
