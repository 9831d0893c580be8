# The lasso path in glmnet. Reads the job that outside.py wrote; prints its best time, then the validation errors.
suppressMessages(library(glmnet))
job <- file(commandArgs(TRUE)[1], "rb")
take <- function(count) readBin(job, "double", count)
shape <- take(3)
alphas <- take(shape[3])
y <- take(shape[1])
fold <- take(shape[1])
X <- matrix(take(shape[1] * shape[2]), shape[1])

path <- function() sapply(0:max(fold), function(k) {
  train <- fold != k
  model <- glmnet(X[train, ], y[train], lambda = alphas, standardize = FALSE)
  colMeans((predict(model, X[!train, ]) - y[!train])^2) / 2
})
seconds <- Inf
for (i in 1:3) seconds <- min(seconds, system.time(errors <- path())[["elapsed"]])
cat(format(c(seconds, errors), digits = 15))
