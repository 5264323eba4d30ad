# The R side of the lavaan engine. Python sends numbers and generated names, never a user's text.

samples <- new.env()
models <- new.env()

# Python checks the solution, fits the baseline once, and supplies further starts itself.
lean <- list(baseline = FALSE, loglik = FALSE, fixed.x = FALSE, optim.attempts = 1L,
             check.start = FALSE, check.post = FALSE, check.vcov = FALSE)

# Answers one request. Errors and warnings are returned, as rpy2 would otherwise lose them.
respond <- function(request) {
  warnings <- character()
  reply <- tryCatch(
    withCallingHandlers(serve(request), warning = function(w) {
      warnings <<- c(warnings, conditionMessage(w))
      invokeRestart("muffleWarning")
    }),
    error = function(e) list(error = conditionMessage(e))
  )
  c(reply, list(warnings = warnings))
}

serve <- function(request) {
  if (request$action == "version") {
    loadNamespace("lavaan")
    return(list(version = utils::packageDescription("lavaan")$Version))
  }
  rm(list = request$forget, envir = samples)
  if (!is.null(request$sample)) samples[[request$key]] <- new_sample(request$sample)
  action <- switch(request$action, fit = fit, derivatives = derivatives, moments = moments,
                   polychorics = polychorics, scaling = scaling, covariance = covariance)
  action(request, samples[[request$key]])
}

# Input -------------------------------------------------------------------------------------------

new_sample <- function(sent) {
  names <- paste0("v", seq_along(sent$categories))
  input <- if (is.null(sent$rows)) from_statistics(sent, names) else from_rows(sent, names)
  list2env(list(input = input, options = sent$options, n_groups = length(sent$sizes),
                ordinal = names[sent$categories > 0]))
}

from_rows <- function(sent, names) {
  data <- as.data.frame(matrix(sent$rows, ncol = length(names), byrow = TRUE, dimnames = list(NULL, names)))
  data$group <- rep(seq_along(sent$sizes), sent$sizes)
  data$weight <- sent$weight
  data$cluster <- sent$cluster
  input <- c(list(data = data), sent$columns)
  if (length(sent$sizes) > 1) input$group <- "group"
  if (any(sent$categories > 0)) input[c("ordered", "NACOV")] <- list(names[sent$categories > 0], TRUE)
  input
}

from_statistics <- function(sent, names) {
  by_group <- function(x, shape) apply(matrix(x, ncol = length(sent$sizes)), 2, shape, simplify = FALSE)
  square <- function(x, ...) matrix(x, sqrt(length(x)), ...)
  input <- list(sample.nobs = sent$sizes,
                sample.cov = by_group(sent$cov, function(x) square(x, dimnames = list(names, names))))
  if (sent$options$meanstructure) input$sample.mean <- by_group(sent$mean, function(x) setNames(x, names))
  if (is.null(sent$gamma)) return(input)
  counts <- sent$categories - 1
  index <- setNames(rep(seq_along(names), counts), paste0(rep(names, counts), "|t", sequence(counts)))
  cuts <- by_group(sent$thresholds, function(x) setNames(x, names(index)))
  c(input, list(sample.th = structure(cuts, th.idx = rep(list(index), length(cuts))),
                WLS.V = by_group(sent$weight, diag), NACOV = by_group(sent$gamma, square)))
}

# `ids` numbers the free parameters, with 0 for a fixed one. Rows with one number are equal.
parameter_table <- function(request, sample, ids) {
  sent <- request$table
  op <- c("=~", "~~", "~1", "|")[sent$kind]
  lhs <- paste0("v", sent$lhs)
  rhs <- ifelse(op == "~1", "", paste0("v", sent$rhs))
  rhs[op == "|"] <- paste0("t", sequence(rle(lhs[op == "|"])$lengths))
  # Under the theta parameterisation lavaan derives the scale factors, but wants their rows.
  extra <- length(sample$ordinal)
  pad <- function(x, with) c(rbind(matrix(x, ncol = sample$n_groups), matrix(with, extra, sample$n_groups)))
  ids <- pad(ids, 0L)
  group <- rep(seq_len(sample$n_groups), each = length(op) + extra)
  each_group <- function(x, more) rep(c(x, more), sample$n_groups)
  table <- list(
    id = seq_along(ids), lhs = each_group(lhs, sample$ordinal), op = each_group(op, rep("~*~", extra)),
    rhs = each_group(rhs, sample$ordinal), user = rep(1L, length(ids)), block = group, group = group,
    # lavaan wants the numbers in order of appearance.
    free = match(ids, unique(ids[ids > 0]), nomatch = 0L), ustart = pad(request$values, 1),
    exo = integer(length(ids)), label = character(length(ids)), plabel = paste0(".p", seq_along(ids), ".")
  )
  if (anyDuplicated(ids[ids > 0])) table$unco <- cumsum(ids > 0) * (ids > 0)
  table
}

# lavaan digests a sample once, and later calls reuse that in place of its rows or moments.
run_lavaan <- function(sample, arguments) {
  found <- do.call(lavaan::lavaan, c(arguments, sample$input))
  sample$input[c("data", "sample.cov", "sample.mean", "sample.th", "sample.nobs")] <- NULL
  sample$input[c("slotData", "slotSampleStats", "sloth1")] <- list(found@Data, found@SampleStats, found@h1)
  found
}

# Estimation --------------------------------------------------------------------------------------

# A model in which every parameter is free. All levels, pairs and resamples share it.
open_model <- function(request, sample) {
  if (is.null(models[[request$model]])) {
    if (length(models) > 50) rm(list = ls(models), envir = models)
    table <- parameter_table(request, sample, seq_along(request$values))
    built <- run_lavaan(sample, c(list(table, do.fit = FALSE), sample$options, lean))
    options <- utils::modifyList(built@Options, list(se = "none", test = "none"))
    models[[request$model]] <- structure(
      list(slotOptions = options, slotParTable = built@ParTable, slotModel = built@Model),
      n_moments = lavaan::lav_partable_ndat(built@ParTable))
  }
  model <- models[[request$model]]
  model$slotModel <- lavaan::lav_model_set_parameters(model$slotModel, request$values)
  model
}

# lavaan meets linear constraints by searching over x = K z + k0. Python's K holds the table's
# equalities and fixed values, and its scale lets the optimiser arrive in a few steps.
fit <- function(request, sample) {
  model <- open_model(request, sample)
  basis <- matrix(request$basis, length(request$values))
  model$slotModel@eq.constraints <- TRUE
  model$slotModel@eq.constraints.K <- basis
  model$slotModel@eq.constraints.k0 <- request$values
  model$slotOptions$do.fit <- TRUE
  model$slotOptions$control <- list(iter.max = 500L * (1L + sample$n_groups))
  found <- run_lavaan(sample, model)
  n <- unlist(found@SampleStats@nobs) - (found@Options$likelihood == "wishart")
  list(converged = as.double(found@optim$converged), estimates = found@optim$x,
       chisq = as.double(2 * n * found@optim$fx.group), df = as.double(attr(model, "n_moments") - ncol(basis)))
}

moments <- function(request, sample) {
  implied <- run_lavaan(sample, open_model(request, sample))@h1$implied
  list(mean = as.double(implied$mean[[1]]), cov = as.double(implied$cov[[1]]))
}

derivatives <- function(request, sample) {
  model <- open_model(request, sample)
  model$slotOptions$optim.force.converged <- TRUE
  model$slotOptions$observed.information <- c("h1", "h1")
  found <- run_lavaan(sample, model)
  # Row scores are much quicker than their information matrix, but know nothing of weights and clusters.
  simple <- is.null(sample$input$sampling.weights) && is.null(sample$input$cluster)
  total <- function(kind) {
    if (kind == "first.order" && simple) return(crossprod(lavaan::lavScores(found)))
    lavaan::lavTech(found, paste0("information.", kind)) * found@SampleStats@ntotal
  }
  list(matrices = as.double(unlist(lapply(request$kinds, total))))
}

# Tests and standard errors -----------------------------------------------------------------------

# The table as it stands, at the values sent. `skip` names what is not needed.
evaluate <- function(request, sample, skip) {
  table <- parameter_table(request, sample, request$ids)
  options <- if (is.null(sample$resolved)) {
    c(sample$options, lean, list(ceq.simple = TRUE, optim.method = "none", optim.force.converged = TRUE))
  } else {
    list(slotOptions = replace(sample$resolved, skip, "none"))
  }
  found <- run_lavaan(sample, c(list(table), options))
  if (is.null(sample$resolved)) sample$resolved <- found@Options
  found
}

polychorics <- function(request, sample) {
  found <- evaluate(request, sample, c("se", "test"))@SampleStats
  list(statistics = as.double(found@WLS.obs[[1]]), gamma = as.double(found@NACOV[[1]]),
       weight = as.double(found@WLS.VD[[1]]))
}

scaling <- function(request, sample) {
  tests <- evaluate(request, sample, "se")@test
  scaled <- tests[[min(2, length(tests))]]
  list(scaling = as.double(c(scaled$scaling.factor, NA)), shift = as.double(sum(scaled$shift.parameter)))
}

covariance <- function(request, sample) {
  vcov <- evaluate(request, sample, "test")@vcov$vcov
  if (is.null(vcov)) stop("the information matrix could not be inverted")
  # Some versions give a row for every free row of the table, and others one for each parameter.
  ids <- request$ids[request$ids > 0]
  index <- match(seq_len(max(ids)), if (nrow(vcov) == length(ids)) ids else unique(ids))
  list(covariance = as.double(vcov[index, index]))
}
