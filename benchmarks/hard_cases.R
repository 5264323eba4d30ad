# Plain lavaan on each study in a folder: its chi-square if it converges to an admissible solution.
suppressMessages(library(lavaan))
options(warn = -1)
for (file in list.files(commandArgs(TRUE), "[.]R$", full.names = TRUE)) {
  data <- read.csv(sub("R$", "csv", file))
  fit <- try(suppressMessages(eval(parse(file))), silent = TRUE)
  good <- !inherits(fit, "try-error") && lavInspect(fit, "converged") && lavInspect(fit, "post.check")
  cat("result", sub("[.]R$", "", basename(file)), if (good) format(fit@test[[1]]$stat, digits = 12) else "nan", "\n")
}
