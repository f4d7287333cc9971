# Writes tests/study/reference.json: simulated studies, and what clubSandwich, survreg and loess
# make of them. Run from the project's root: Rscript scripts/reference/study.R
suppressMessages({
  library(clubSandwich)
  library(survival)
})
set.seed(1)

simulate <- function(sizes, limits = NULL) {
  id <- rep(seq_along(sizes), sizes)
  predicted <- signif(exp(rnorm(length(sizes), 1, 0.5)[id] + rnorm(length(id), 0, 0.5)), 3)
  error <- rnorm(length(sizes), 0.1, 0.4)[id] + rnorm(length(id), 0, 0.2)
  study <- data.frame(participants = id, predicted, observed = signif(predicted * exp(error), 3))
  if (!is.null(limits)) {
    study$lloq <- rep_len(limits, length(id))
    study$blq <- study$observed < study$lloq
  }
  study
}

cr2 <- function(formula, study) {
  fit <- lm(formula, study)
  covariance <- vcovCR(fit, cluster = study$participants, type = "CR2")
  list(fit = fit, covariance = covariance, terms = conf_int(fit, covariance))
}

last_p <- function(formula, study) {
  model <- cr2(formula, study)
  tail(coef_test(model$fit, model$covariance)$p_Satt, 1)
}

# A row of CR2 figures, with the interval from CR3 on no more degrees of freedom than carriers.
guarded <- function(formula, study, at) {
  model <- cr2(formula, study)
  row <- model$terms[at, ]
  without <- function(id) coef(lm(formula, study[study$participants != id, ]))[[at]]
  shifts <- sapply(unique(study$participants), without) - row$beta
  se <- sqrt(vcovCR(model$fit, cluster = study$participants, type = "CR3")[at, at])
  arm <- se * qt(0.975, min(row$df, sum(shifts^2)^2 / sum(shifts^4)))
  transform(row, lower = beta - arm, upper = beta + arm)
}

plain <- function(formula, study, at) {
  transform(cr2(formula, study)$terms[at, ], lower = CI_L, upper = CI_U)
}

term <- function(name, row) {
  values <- as.list(row[c("beta", "SE", "df", "lower", "upper", "CI_L", "CI_U")])
  ends <- paste0(name, c("_ci_lower", "_ci_upper"))
  setNames(values, c(paste0(name, c("", "_se", "_df")), ends, paste0("cr2_", ends)))
}

line <- function(study, axis, back, interval) {
  study <- transform(study, x = axis(predicted), y = axis(observed))
  model <- cr2(y ~ x, study)
  excess <- cr2(I(y - x) ~ x, study)
  joint <- Wald_test(excess$fit, constrain_zero(1:2), excess$covariance, test = "HTZ")
  study$size <- abs(residuals(model$fit))
  slope_without <- function(id) coef(lm(y ~ x, study[study$participants != id, ]))[[2]]
  shifts <- sapply(unique(study$participants), slope_without) - coef(model$fit)[[2]]
  at <- axis(3)
  band <- interval(y ~ I(x - at), study, 1)
  local <- loess(y ~ x, study, degree = 1, span = 0.75, surface = "direct")
  list(
    fields = c(
      term("intercept", interval(y ~ x, study, 1)), term("slope", interval(y ~ x, study, 2)),
      residual_sd = sigma(model$fit), largest_slope_shift = max(abs(shifts)),
      joint_f = joint$Fstat, joint_df = joint$df_denom, joint_p = joint$p_val,
      curvature_p = last_p(y ~ x + I(x^2), study), spread_p = last_p(size ~ x, study)
    ),
    at_3 = list(
      observed = back(band$beta), ci_lower = back(band$lower), ci_upper = back(band$upper),
      smooth = back(predict(local, data.frame(x = at))[[1]])
    )
  )
}

censored_fit <- function(study) {
  survreg(
    Surv(log(ifelse(blq, lloq, observed)), !blq, type = "left") ~ log(predicted), study,
    dist = "gaussian", robust = TRUE, cluster = participants,
    control = survreg.control(rel.tolerance = 1e-13, maxiter = 100)
  )
}

censored_study <- function(study) {
  fit <- censored_fit(study)
  se <- sqrt(diag(vcov(fit)))
  centre <- predict(fit)
  limit <- (log(study$lloq) - centre) / fit$scale
  # The mean of O^power, from the exact moments of a truncated log-normal.
  moment <- function(power) {
    tilt <- power * fit$scale
    below <- exp(power * centre + tilt^2 / 2) * pnorm(limit - tilt) / pnorm(limit)
    ifelse(study$blq, below, study$observed^power)
  }
  mean_log <- ifelse(study$blq, centre - fit$scale * dnorm(limit) / pnorm(limit), log(study$observed))
  p <- study$predicted
  completed <- coef(lm(moment(1) ~ p))
  list(
    data = as.list(study),
    linear = list(
      fields = list(intercept = completed[[1]], slope = completed[[2]]),
      at_3 = list(observed = sum(completed * c(1, 3)))
    ),
    log = list(
      fields = list(
        intercept = coef(fit)[[1]], intercept_se = se[[1]],
        slope = coef(fit)[[2]], slope_se = se[[2]], residual_sd = fit$scale
      ),
      at_3 = list(observed = exp(sum(coef(fit) * c(1, log(3)))))
    ),
    completed = list(
      `mean-error` = mean(p - moment(1)),
      rmse = sqrt(mean(p^2 - 2 * p * moment(1) + moment(2))),
      `mean-relative-error` = 100 * mean(p * moment(-1) - 1),
      `relative-rmse` = 100 * sqrt(mean(p^2 * moment(-2) - 2 * p * moment(-1) + 1)),
      `average-fold-error` = exp(mean(log(p) - mean_log))
    )
  )
}

analyse <- function(study) {
  if (!is.null(study$blq)) {
    return(censored_study(study))
  }
  mean_of <- function(formula) unname(unlist(term("", guarded(formula, study, 1))))
  list(
    data = as.list(study),
    linear = line(study, identity, identity, guarded),
    log = line(study, log, exp, plain),
    means = list(
      `mean-error` = mean_of(I(predicted - observed) ~ 1),
      `mean-relative-error` = mean_of(I(100 * (predicted - observed) / observed) ~ 1)
    )
  )
}

studies <- list(
  unbalanced = simulate(sample(1:8, 25, replace = TRUE)),
  few = simulate(c(1, 2, 3, 5, 9)),
  one_large = simulate(c(40, rep(1:2, 6))),
  one_sample_each = simulate(rep(1, 15)),
  censored = simulate(sample(1:6, 20, replace = TRUE), limits = 1.5),
  mostly_censored = simulate(sample(1:6, 20, replace = TRUE), limits = c(4, 6))
)
json <- sapply(lapply(studies, analyse), jsonlite::toJSON, auto_unbox = TRUE, digits = I(12))
entries <- paste0('"', names(studies), '":', json, collapse = ",\n")
writeLines(c("{", entries, "}"), "tests/study/reference.json")
