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
                   polychorics = polychorics, projections = projections)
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
  if (any(sent$categories > 0)) input$ordered <- names[sent$categories > 0]
  if (sent$options$estimator %in% c("MLM", "WLSMV")) input$NACOV <- TRUE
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

# Every parameter that Python sends is free.
parameter_table <- function(request, sample) {
  sent <- request$table
  op <- c("=~", "~~", "~1", "|")[sent$kind]
  lhs <- paste0("v", sent$lhs)
  rhs <- ifelse(op == "~1", "", paste0("v", sent$rhs))
  rhs[op == "|"] <- paste0("t", sequence(rle(lhs[op == "|"])$lengths))
  # Under the theta parameterisation lavaan derives the scale factors, but wants their rows.
  extra <- length(sample$ordinal)
  pad <- function(x, with) c(rbind(matrix(x, ncol = sample$n_groups), matrix(with, extra, sample$n_groups)))
  ids <- pad(seq_along(request$values), 0L)
  group <- rep(seq_len(sample$n_groups), each = length(op) + extra)
  each_group <- function(x, more) rep(c(x, more), sample$n_groups)
  list(
    id = seq_along(ids), lhs = each_group(lhs, sample$ordinal), op = each_group(op, rep("~*~", extra)),
    rhs = each_group(rhs, sample$ordinal), user = rep(1L, length(ids)), block = group, group = group,
    free = ids, ustart = pad(request$values, 1), exo = integer(length(ids)),
    label = character(length(ids)), plabel = paste0(".p", seq_along(ids), ".")
  )
}

# lavaan digests a sample once, and later calls reuse that in place of its rows or moments.
run_lavaan <- function(sample, arguments) {
  found <- do.call(lavaan::lavaan, c(arguments, sample$input))
  sample$input[c("data", "sample.cov", "sample.mean", "sample.th", "sample.nobs")] <- NULL
  sample$input[c("slotData", "slotSampleStats", "sloth1")] <- list(found@Data, found@SampleStats, found@h1)
  found
}

# Estimation --------------------------------------------------------------------------------------

# A lavaan object without data, in which every parameter is free. All levels and resamples share it.
open_model <- function(request, sample) {
  if (is.null(models[[request$model]])) {
    if (length(models) > 50) rm(list = ls(models), envir = models)
    built <- run_lavaan(sample, c(list(parameter_table(request, sample), do.fit = FALSE), sample$options, lean))
    built@Options[c("se", "test", "observed.information")] <- list("none", "none", c("h1", "h1"))
    built@optim$converged <- TRUE
    built@call <- quote(lavaan())
    # lavaan looks here for the table's variable names before it works them out again.
    attributes(built@ParTable)[names(built@pta)] <- built@pta
    models[[request$model]] <- with_data(built, methods::new("lavData"), methods::new("lavSampleStats"), list())
  }
  model <- models[[request$model]]
  model@Model <- lavaan::lav_model_set_parameters(model@Model, request$values)
  model@optim$x <- request$values
  model
}

with_data <- function(model, data, statistics, h1) {
  model@Data <- data
  model@SampleStats <- statistics
  model@h1 <- h1
  model
}

slots_of <- function(model) list(slotOptions = model@Options, slotParTable = model@ParTable, slotModel = model@Model)

# lavaan meets linear constraints by searching over x = K z + k0. Python's K holds the table's
# equalities and fixed values, and its scale lets the optimiser arrive in a few steps.
fit <- function(request, sample) {
  model <- open_model(request, sample)
  basis <- matrix(request$basis, length(request$values))
  model@Model@eq.constraints <- TRUE
  model@Model@eq.constraints.K <- basis
  model@Model@eq.constraints.k0 <- request$values
  model@Options$do.fit <- TRUE
  model@Options$control <- list(iter.max = 500L * (1L + sample$n_groups))
  found <- run_lavaan(sample, slots_of(model))
  n_moments <- lavaan::lav_partable_ndat(found@ParTable)
  n <- unlist(found@SampleStats@nobs) - (found@Options$likelihood == "wishart")
  list(converged = as.double(found@optim$converged), estimates = found@optim$x,
       chisq = as.double(2 * n * found@optim$fx.group), df = as.double(n_moments - ncol(basis)))
}

# One group ---------------------------------------------------------------------------------------

# The model on this sample. Joining the two is far quicker than another call of lavaan().
evaluate <- function(request, sample) {
  model <- open_model(request, sample)
  if (is.null(sample$input$slotData)) run_lavaan(sample, slots_of(model))
  model@implied <- lavaan::lav_model_implied(model@Model)
  with_data(model, sample$input$slotData, sample$input$slotSampleStats, sample$input$sloth1)
}

moments <- function(request, sample) {
  implied <- evaluate(request, sample)@h1$implied
  list(mean = as.double(implied$mean[[1]]), cov = as.double(implied$cov[[1]]))
}

polychorics <- function(request, sample) {
  found <- evaluate(request, sample)@SampleStats
  list(statistics = as.double(found@WLS.obs[[1]]), gamma = as.double(found@NACOV[[1]]),
       weight = as.double(found@WLS.VD[[1]]))
}

derivatives <- function(request, sample) {
  found <- evaluate(request, sample)
  # Row scores are much quicker than their information matrix, but equal it only in the plainest case.
  simple <- is.null(c(sample$input$sampling.weights, sample$input$cluster, sample$options$likelihood))
  total <- function(kind) {
    if (kind == "first.order" && simple) return(crossprod(lavaan::lavScores(found)))
    lavaan::lavTech(found, paste0("information.", kind)) * found@SampleStats@ntotal
  }
  list(matrices = as.double(unlist(lapply(request$kinds, total))))
}

# With the Jacobian D, the weight matrix W and the statistics' covariance G: D'WD, D'WGWD and tr(WG).
# WLSMV, whose W is diagonal, also needs D'WGWGWD and tr(WGWG).
projections <- function(request, sample) {
  found <- evaluate(request, sample)
  gamma <- found@SampleStats@NACOV[[1]]
  delta <- lavaan::lavTech(found, "delta")[[1]]
  diagonal <- length(sample$ordinal) > 0
  weight <- if (diagonal) found@SampleStats@WLS.VD[[1]] else lavaan::lavTech(found, "wls.v")[[1]]
  weighted <- if (diagonal) weight * delta else weight %*% delta
  spread <- gamma %*% weighted
  matrices <- c(crossprod(delta, weighted), crossprod(weighted, spread))
  if (!diagonal) return(list(matrices = matrices, traces = sum(weight * gamma)))
  list(matrices = c(matrices, crossprod(spread, weight * spread)),
       traces = c(sum(weight * diag(gamma)), weight %*% gamma^2 %*% weight))
}
