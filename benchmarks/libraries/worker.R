# The process that runs glmnet: `worker.R DIRECTORY`. worker.py describes the commands.
suppressMessages(library(glmnet))
setwd(commandArgs(trailingOnly = TRUE))

doubles <- function(name) readBin(name, "double", file.size(name) / 8)
integers <- function(name) readBin(name, "integer", file.size(name) / 4)

header <- scan("shape", "", quiet = TRUE)
shape <- as.integer(header[1:2])
is_sparse <- header[3] == "csc"
x <- doubles("values")
if (is_sparse) {
  x <- sparseMatrix(i = integers("indices"), p = integers("indptr"), x = x, dims = shape, index1 = FALSE)
} else {
  dim(x) <- shape
}
family <- header[4]
response <- function(y) {
  if (family == "cox") survival::Surv(y[c(TRUE, FALSE)], y[c(FALSE, TRUE)]) else y
}
y <- response(doubles("y"))
lambdas <- doubles("lambdas")
folds <- doubles("fold_ids") + 1
l1_ratio <- doubles("l1_ratio")

search <- function(x, y, ...) {
  suppressWarnings(cv.glmnet(x, y, family = family, alpha = l1_ratio, cox.ties = "efron", ...))
}

path <- function(fit) {
  beta <- if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta
  rbind(if (is.null(fit$a0)) 0 else fit$a0, as.matrix(beta))
}

warm <- function(workers) {
  doParallel::registerDoParallel(cores = workers)
  small <- matrix(rnorm(250), 50)
  labels <- response(if (family == "cox") rbind(1:50, 1) else 1:50 %% 2)
  for (parallel in c(FALSE, workers > 1)) {  # first in this process, so that forked workers start warm
    search(if (is_sparse) Matrix(small, sparse = TRUE) else small, labels, parallel = parallel)
  }
  gc()
}

input <- file("stdin", "r")
while (length(command <- scan(input, "", nlines = 1, quiet = TRUE))) {
  start <- Sys.time()
  switch(command[1],
    warm = warm(workers <- as.integer(command[2])),
    run = result <- search(x, y, lambda = lambdas, foldid = folds, parallel = workers > 1),
    save = writeBin(c(rbind(result$cvm, path(result$glmnet.fit))), "path")
  )
  cat(as.numeric(Sys.time() - start, units = "secs"), "\n")
}
