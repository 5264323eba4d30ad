# The R side of the lavaan engine. Python sends numbers and generated names, never a user's text.

samples <- new.env()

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
  sample <- samples[[request$key]]
  table <- parameter_table(request$table, sample)
  fit <- run_lavaan(sample, table, request$action)
  first_row <- match(seq_len(max(table$id.sent)), table$id.sent)
  switch(request$action,
    unrestricted = unrestricted(fit, sample),
    derivatives = derivatives(fit),
    scaling = statistics(fit),
    fit = c(statistics(fit), list(estimates = fit@ParTable$est[first_row])),
    covariance = list(covariance = covariance(fit, table, first_row))
  )
}

new_sample <- function(sent) {
  names <- paste0("v", seq_along(sent$categories))
  p <- length(names)
  groups <- seq_along(sent$sizes)
  if (is.null(sent$rows)) {
    covs <- array(sent$cov, c(p, p, length(groups)), list(names, names, NULL))
    input <- list(sample.cov = lapply(groups, function(g) covs[, , g]),
                  sample.nobs = sent$sizes, sample.cov.rescale = FALSE)
    if (sent$options$meanstructure) input$sample.mean <- unname(split(sent$mean, rep(groups, each = p)))
  } else {
    data <- as.data.frame(matrix(sent$rows, ncol = p, byrow = TRUE, dimnames = list(NULL, names)))
    data$group <- rep(groups, sent$sizes)
    data$weight <- sent$weight
    data$cluster <- sent$cluster
    input <- list(data = data)
    if (length(groups) > 1) input$group <- "group"
    if (any(sent$categories > 0)) input$ordered <- names[sent$categories > 0]
  }
  list2env(list(arguments = c(input, sent$options), names = names, n_groups = length(groups),
                ordinal = input$ordered, scaled = sent$scaled))
}

parameter_table <- function(sent, sample) {
  op <- c("=~", "~~", "~1", "|")[sent$kind]
  lhs <- paste0("v", sent$lhs)
  rhs <- ifelse(op == "~1", "", paste0("v", sent$rhs))
  rhs[op == "|"] <- paste0("t", sequence(rle(lhs[op == "|"])$lengths))
  # Under the theta parameterisation lavaan derives the scale factors, but wants their rows.
  extra <- length(sample$ordinal)
  pad <- function(x, with) c(rbind(matrix(x, ncol = sample$n_groups), matrix(with, extra, sample$n_groups)))
  id <- pad(sent$id, 0L)
  group <- rep(seq_len(sample$n_groups), each = length(op) + extra)
  each_group <- function(x, more) rep(c(x, more), sample$n_groups)
  list(
    id = seq_along(id), lhs = each_group(lhs, sample$ordinal), op = each_group(op, rep("~*~", extra)),
    rhs = each_group(rhs, sample$ordinal), user = rep(1L, length(id)), block = group, group = group,
    # Rows with one number share a parameter; lavaan wants the numbers in order of appearance.
    free = match(id, unique(id[id > 0]), nomatch = 0L), ustart = pad(sent$value, 1),
    exo = integer(length(id)), label = character(length(id)), plabel = paste0(".p", seq_along(id), "."),
    id.sent = id
  )
}

# lavaan digests a sample's data and options once; later calls reuse both.
run_lavaan <- function(sample, table, action) {
  table$id.sent <- NULL
  if (anyDuplicated(table$free[table$free > 0])) table$unco <- cumsum(table$free > 0) * (table$free > 0)
  if (is.null(sample$slots)) {
    # Moments need no options that a fit without standard errors would lose, so one call does both.
    at_once <- action == "fit" && is.null(sample$arguments$data)
    fit <- digest(sample, table, if (at_once) list(se = "none") else list(optim.method = "none"))
    if (at_once) sample$slots$slotOptions$se <- "standard"
    if (at_once || action == "unrestricted") return(fit)
  }
  options <- sample$slots$slotOptions
  if (action != "covariance") options$se <- "none"
  if (!sample$scaled) options$test <- "standard"
  if (!action %in% c("fit", "scaling")) options$test <- "none"
  options$optim.method <- if (action == "fit") "nlminb" else "none"
  options$optim.force.converged <- action != "fit"
  if (action == "derivatives") options$observed.information <- c("h1", "h1")
  do.call(lavaan::lavaan, c(list(table, slotOptions = options), sample$slots[-1]))
}

digest <- function(sample, table, more) {
  # Python checks the solution, fits the baseline once, and supplies further starts itself.
  lean <- list(ceq.simple = TRUE, baseline = FALSE, loglik = FALSE, fixed.x = FALSE,
               check.start = FALSE, check.post = FALSE, check.vcov = FALSE, optim.attempts = 1L,
               control = list(iter.max = 500L * (1L + sample$n_groups)))
  fit <- do.call(lavaan::lavaan, c(list(table), sample$arguments, lean, more))
  sample$slots <- list(slotOptions = fit@Options, slotData = fit@Data,
                       slotSampleStats = fit@SampleStats, sloth1 = fit@h1)
  fit
}

derivatives <- function(fit) {
  list(information = as.double(lavaan::lavTech(fit, "information.observed")) * fit@SampleStats@ntotal,
       products = as.double(crossprod(lavaan::lavScores(fit))))
}

statistics <- function(fit) {
  standard <- fit@test[[1]]
  scaled <- fit@test[[min(2, length(fit@test))]]
  list(converged = as.double(fit@optim$converged), chisq = as.double(standard$stat.group),
       df = as.double(standard$df), scaling = as.double(c(scaled$scaling.factor, NA)),
       shift = as.double(sum(scaled$shift.parameter)))
}

covariance <- function(fit, table, first_row) {
  vcov <- fit@vcov$vcov
  if (is.null(vcov)) stop("the information matrix could not be inverted")
  free <- table$free > 0
  index <- if (nrow(vcov) == sum(free)) cumsum(free)[first_row] else table$free[first_row]
  as.double(vcov[index, index])
}

unrestricted <- function(fit, sample) {
  found <- if (is.null(sample$ordinal)) fit@h1$implied[c("mean", "cov")] else
    list(fit@SampleStats@WLS.obs, fit@SampleStats@NACOV)
  list(vector = as.double(unlist(found[[1]])), matrix = as.double(unlist(found[[2]])),
       weight = as.double(unlist(fit@SampleStats@WLS.VD)))
}
