# Writes data/: simulated samples for the reference fits. Run from this folder.
set.seed(2006)
save <- function(d, name) write.csv(d, file.path("data", name), row.names = FALSE, na = "", quote = FALSE)
skewed <- function(n) (rchisq(n, 6) - 6) / sqrt(12)
gaps <- function(d, items, share) {
  for (item in items) d[runif(nrow(d)) < share, item] <- NA
  d
}
cut_at <- function(x, cuts) findInterval(x, cuts) + 1

# Three groups, nine items, three correlated factors; clustered, weighted and skewed.
sizes <- c(a = 240, b = 180, c = 200)
n <- sum(sizes)
g <- rep(seq_along(sizes), sizes)
school <- g * 100 + sample(30, n, TRUE)
general <- skewed(n) + .4 * rnorm(400)[school] + c(0, .3, -.2)[g]
factors <- sapply(c(.7, .8, .6), function(l) l * general + .65 * rnorm(n) * c(1, 1.15, .9)[g])
loadings <- c(.8, .7, .75, .85, .6, .7, .7, .8, .65)
x <- sapply(1:9, function(j) loadings[j] * factors[, (j + 2) %/% 3] + .65 * skewed(n))
x[, 2] <- x[, 2] + .25 * (g == 2)
x[, 4] <- x[, 4] + .2 * factors[, 1]
x[, 7] <- x[, 7] + .15 * x[, 3]
d <- data.frame(g = names(sizes)[g], school, w = round(runif(n, .3, 3), 2))
d[paste0("x", 1:9)] <- round(sweep(x, 2, c(1, 2, 1, 1, .5, 1, 3, 1, 1), "*") + 3, 2)
d[paste0("m", 1:9)] <- d[paste0("x", 1:9)]
d[paste0("o", 1:6)] <- apply(x[, 1:6], 2, cut_at, c(-.7, 0, .8))
d[paste0("p", 1:6)] <- d[paste0("o", 1:6)]
d[paste0("t", 1:6)] <- apply(x[, 1:6], 2, cut_at, c(-.4, .5))
save(gaps(d, c(paste0("m", 1:9), paste0("p", 1:6)), .08), "survey.csv")

# Two groups at three waves, four items, with drop-out; wide, as lavaan wants it.
n <- 500
trait <- rnorm(n)
specific <- matrix(rnorm(4 * n, sd = .35), n)
panel <- data.frame(id = 1:n, g = rep(c("a", "b"), each = n / 2))
for (w in 1:3) {
  state <- .7 * trait + .7 * rnorm(n) + .2 * (w - 1)
  y <- outer(state, c(.8, .7, .9, .6)) + specific + matrix(rnorm(4 * n, sd = .55), n)
  y[seq_len(n) %% 10 < w - 1, ] <- NA
  panel[paste0("y", 1:4, "_", w)] <- round(y, 2)
  panel[paste0("o", 1:4, "_", w)] <- apply(y, 2, cut_at, c(-.6, .1, .8))
}
save(panel, "panel.csv")

# Twelve items with a general factor and three specific ones.
n <- 800
g <- rep(1:2, each = n / 2)
y <- outer(rnorm(n) + .3 * (g - 1), runif(12, .4, .8)) +
  matrix(rnorm(3 * n), n)[, rep(1:3, each = 4)] %*% diag(runif(12, .35, .7)) + matrix(rnorm(12 * n, sd = .6), n)
save(data.frame(g = c("a", "b")[g], setNames(data.frame(round(y, 2)), paste0("y", 1:12))), "bifactor.csv")

# Six binary items of one factor. Their spread of difficulty is what identifies the scalar model.
n <- 2000
g <- rep(1:2, each = n / 2)
y <- outer(rnorm(n) + .4 * (g - 1), c(.8, .7, .6, .7, .8, .6)) + matrix(rnorm(6 * n, sd = .7), n)
save(data.frame(g = c("a", "b")[g], setNames(data.frame(1 * sweep(y, 2, c(-.9, .8, -.4, .3, 1, -.7), ">")), paste0("b", 1:6))), "binary.csv")
