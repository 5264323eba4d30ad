# Writes expected/ for alignment (sirt) and permutation (semTools). Run from this folder.
suppressMessages({library(lavaan); library(semTools); library(sirt)})
survey <- read.csv("data/survey.csv")

configural <- lavInspect(cfa("f =~ x1 + x2 + x3 + x4 + x7", survey, group = "g", std.lv = TRUE), "est")
by_group <- function(name) t(sapply(configural, function(group) c(group[[name]])))
aligned <- invariance.alignment(by_group("lambda"), by_group("nu"), eps = .01, meth = .5)
write.csv(data.frame(group = names(configural), signif(aligned$pars, 7)), "expected/alignment.csv", row.names = FALSE, quote = FALSE)

model <- "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
fit <- function(...) cfa(model, HolzingerSwineford1939, group = "school", ...)
set.seed(1)
found <- permuteMeasEq(1000, con = fit(group.equal = "loadings"), uncon = fit(), AFIs = c("chisq", "cfi", "rmsea"), showProgress = FALSE)
write.csv(data.frame(name = names(found@AFI.obs), observed = signif(found@AFI.obs, 7), pvalue = found@AFI.pval),
          "expected/permutation.csv", row.names = FALSE, quote = FALSE)
