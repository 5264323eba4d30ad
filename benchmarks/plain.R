# The plain R way to do each benchmark job. Usage: Rscript plain.R JOB FOLDER REPEATS
# FOLDER holds data.csv, model.txt and options.R. Prints seconds, peak MB, then the job's numbers.
suppressMessages(library(lavaan))
options(warn = -1)
args <- commandArgs(TRUE)
data <- read.csv(file.path(args[2], "data.csv"), na.strings = "")
model <- paste(readLines(file.path(args[2], "model.txt")), collapse = "\n")
# lavaan 0.7's search for better markers can take minutes, which would flatter the ratios.
given <- c(dget(file.path(args[2], "options.R")), bad.marker.crit = 0)
steps <- list("", "loadings", c("loadings", "intercepts"), c("loadings", "intercepts", "residuals"))

fit <- function(equal, rows = data, ...) do.call(cfa, c(list(model, rows, group = "group", group.equal = equal, ...), given))
indices <- function(f) fitMeasures(f, c("chisq", "df", "cfi", "tli", "rmsea", "srmr"), fm.args = list(robust = FALSE))
report <- function(fits) {
  for (i in seq_along(fits)[-1]) lavTestLRT(fits[[i - 1]], fits[[i]])
  sapply(fits, indices)["chisq", ]
}

ladder <- function(rows = data, ...) report(lapply(steps, fit, rows, ...))
simple <- function() ladder(ceq.simple = TRUE)
pairwise <- function() combn(sort(unique(data$group)), 2, function(pair) ladder(data[data$group %in% pair, ])[4])

# Writing the syntax is not timed, since a user could paste it.
written <- if (args[1] == "ordinal") lapply(c("", "thresholds", lapply(steps[-1], c, "thresholds")), function(equal) {
  as.character(do.call(semTools::measEq.syntax, c(list(model, data = data, group = "group", group.equal = equal, parameterization = "theta"), given)))
})
ordinal <- function() report(lapply(written, function(m) do.call(cfa, c(list(m, data, group = "group", parameterization = "theta"), given))))

partial <- function() {
  freed <- character()
  fit("")
  loose <- fit("loadings")
  repeat {
    tight <- fit(steps[[3]], group.partial = freed)
    if (lavTestLRT(loose, tight)[2, "Pr(>Chisq)"] >= .05) return(indices(tight)[["chisq"]])
    table <- parTable(tight)
    tests <- lavTestScore(tight)$uni
    row <- match(tests$lhs, table$plabel)
    freed <- c(freed, paste(table$lhs[row][which.max(tests$X2 * (table$op[row] == "~1"))], "~1"))
  }
}

permutation <- function() {
  set.seed(1)
  found <- suppressMessages(semTools::permuteMeasEq(
    1000, con = fit("loadings"), uncon = fit(""), param = "loadings", AFIs = c("chisq", "cfi", "rmsea", "srmr"),
    showProgress = FALSE, parallelType = "multicore", ncpus = parallel::detectCores(), iseed = 1))
  found@AFI.pval[["chisq"]]
}

job <- get(args[1])
invisible(cfa("f =~ x1 + x2 + x3 + x4", HolzingerSwineford1939, group = "school")) # warm up
seconds <- Inf
for (i in seq_len(as.integer(args[3]))) seconds <- min(seconds, system.time(numbers <- job())[["elapsed"]])
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
cat(format(c(seconds, peak, numbers), digits = 12), "\n")
