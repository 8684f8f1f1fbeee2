# Fits scam, or mgcv for the basis "tp", to many data sets. Each line of input is
# "FAMILY BASIS DATA.csv"; the estimate of the linear predictor and its standard error replace that
# file, and one line of output says "ok" or "failed".
suppressMessages(library(scam))

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  words <- strsplit(line, " ")[[1]]
  family <- if (words[1] == "poisson") poisson() else binomial()
  basis <- words[2]
  path <- sub("^[^ ]* [^ ]* ", "", line)
  data <- read.csv(path)
  formula <- if ("x" %in% names(data)) {
    y ~ s(x, bs = basis, k = min(10, length(unique(data$x))))
  } else {
    y ~ s(x1, x2, bs = "tedmi")
  }
  status <- tryCatch({
    capture.output(fit <- suppressWarnings(
      if (basis == "tp") mgcv::gam(formula, family, data, method = "REML") else scam(formula, family, data)
    ))
    link <- predict(fit, se.fit = TRUE)
    write.csv(data.frame(estimate = link$fit, se = link$se.fit), path, row.names = FALSE)
    "ok"
  }, error = function(error) "failed")
  cat(status, "\n", sep = "")
  flush(stdout())
}
