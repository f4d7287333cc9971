"""The R script that reproduces a synthesis. It holds only the lines that its options need."""

from collections.abc import Iterator

from registry.domain.results import Synthesis
from registry.stats.pooling.intervals import NOISIER, SHIFTED

_METHODS = {"hedges": "HE", "fixed": "FE"}
_TESTS = {"distribution": "adhoc", "modified-hk": "adhoc", "hk": "knha", "z": "z"}
_PREDICTIONS = {"t-k-1": "t", "t-k-2": "riley", "z": "default"}
_BACK = {"identity": "identity", "log": "exp", "logit": "function(x) 100 * plogis(x)"}

_START = """\
# Run it in this folder: Rscript reproduce.R
suppressPackageStartupMessages(library(metafor))
studies <- read.csv("studies.csv")
y <- studies$pooled_value      # on the pooling scale, after any conversion and bias correction
v <- studies$pooled_variance   # after any smoothing; the study's own is in `variance`
back <- {back}"""

_INDEPENDENT = """\
# metafor's tolerances are absolute, so they are set in the unit of these data.
tight <- function() list(
  threshold = 1e-10 * min(v), tol = 1e-12 * min(v), tau2.max = 1e7 * max(v, var(y)),
  stepadj = 0.5, maxiter = 1e4
)
pool <- function(...) {{
  fit <- rma(y, v, method = "{method}", test = "{test}", level = {level:.10g},
             control = tight(), ...)
  {fit}
}}"""

_CORRELATED = """\
V <- unname(as.matrix(read.csv("correlation.csv"))) * sqrt(outer(v, v))
pool <- function(...) {{
  gls <- function(V, sigma2) rma.mv(
    y, V, random = ~ 1 | study, data = data.frame(study = seq_along(y)), sigma2 = sigma2,
    method = "{method}", test = "{test}", level = {level:.10g}, ...
  )
  fit <- gls(V, {tau2})
{adjustment}}}"""

_HARTUNG_KNAPP = """\
  # rma.mv has no Hartung-Knapp option, so the covariance is rescaled as that method does.
  factor <- max({least}, resid(fit) %*% solve(fit$M, resid(fit)) / (fit$k - fit$p))
  modifyList(gls(factor * V, factor * fit$sigma2), fit[c("sigma2", "QE", "parms")])
"""

_DISTRIBUTION = """\
# metafor lacks the `distribution` intervals, so they are computed here from their definition:
# normal distributions, averaged over a fine grid of the confidence distribution of tau2.
mixture <- function(y, V, of_new_setting) {{
  rotated <- eigen(V, symmetric = TRUE)
  x <- colSums(rotated$vectors)
  z <- drop(y %*% rotated$vectors)
  at <- function(tau2) {{
    w <- 1 / outer(rotated$values, tau2, "+")
    mean <- colSums(w * x * z) / colSums(w * x^2)
    sd <- sqrt(1 / colSums(w * x^2) + of_new_setting * tau2)
    list(mean = mean, sd = sd, q = colSums(w * (z - outer(x, mean))^2))
  }}
  df <- length(y) - 1
  least <- at(0)$sd^2
  reach <- log1p(sum((y - mean(y))^2) / qchisq(1e-10, df) / least)
  grid <- least * expm1(seq(0, reach, length.out = 100001))
  masses <- -diff(c(1, pchisq(at(grid[c(TRUE, FALSE)])$q, df)))
  parts <- at(c(0, grid[c(FALSE, TRUE)]))
  excess <- function(end, p) sum(masses * pnorm(end, parts$mean, parts$sd)) - p
  near <- range(y) + c(-1, 1) * sqrt(least)
  end <- function(p) uniroot(excess, near, p, extendInt = "upX", tol = 1e-10 * sqrt(least))$root
  sapply((1 + c(-1, 1) * {level:.10g}) / 2, end)
}}"""

_UNWEIGHTED = """\
# The unweighted interval counts where estimates, or their noise, go with study size.
unweighted <- function(y, v, own) {{
  shift <- mean(y) - weighted.mean(y, 1 / v)
  is_shifted <- shift^2 > {shifted}^2 * (mean(v) / length(v) - 1 / sum(1 / v))
  arm <- qt((1 + {level:.10g}) / 2, length(y) - 1) * sd(y) / sqrt(length(y))
  if (is_shifted || sum(own) > {noisier} * sum(v)) mean(y) + c(-arm, arm)
}}"""

_END = """\
stored <- read.csv("result.csv")
stored$metafor <- figures[stored$figure]
print(na.omit(stored), digits = 10, row.names = FALSE)"""


def script(result: Synthesis, is_dependent: bool) -> str:
    is_correlated = is_dependent and result.options["overlap"] == "covariance"
    stratum = f", stratum {result.stratum}" if result.stratum else ""
    models = " minus ".join(filter(None, (result.model, result.versus)))
    title = f"# Synthesis {result.id}: {result.metric} of {models} ({result.prediction}){stratum}"
    start = [title.replace("\n", " "), _START.format(back=_BACK[result.scale])]
    fitting = _correlated(result) if is_correlated else _independent(result)
    functions = [[function] for function in (fitting, *_own_functions(result, is_correlated))]
    blocks = (
        start,
        *functions,
        _figures(result, is_correlated),
        _ratio(result, is_correlated),
        [_END],
    )
    return "\n\n".join(filter(None, map("\n".join, blocks))) + "\n"


def _has_distribution_ci(result: Synthesis) -> bool:
    return bool(result.options["ci"] == "distribution" and result.options["overlap"] != "robust")


def _has_distribution_pi(result: Synthesis) -> bool:
    return result.options["pi"] == "distribution" and result.pi_lower is not None


def _own_functions(result: Synthesis, is_correlated: bool) -> Iterator[str]:
    level = result.options["level"]
    if _has_distribution_ci(result) or _has_distribution_pi(result):
        yield _DISTRIBUTION.format(level=level)
    if _has_distribution_ci(result) and not is_correlated:
        yield _UNWEIGHTED.format(level=level, shifted=SHIFTED, noisier=NOISIER)


def _interval(result: Synthesis, is_correlated: bool) -> str:
    """The confidence interval of `fit`, on the pooling scale."""
    if not _has_distribution_ci(result):
        return "ci <- c(fit$ci.lb, fit$ci.ub)"
    if is_correlated:
        return "ci <- range(fit$ci.lb, fit$ci.ub, mixture(y, V, FALSE))"
    return "ci <- range(fit$ci.lb, fit$ci.ub, mixture(y, diag(v), FALSE), unweighted(y, v, own))"


def _ratio(result: Synthesis, is_correlated: bool) -> Iterator[str]:
    if result.ratio is None:
        return
    yield "# The ratio of the two models' figures is pooled in the same way, on the log scale."
    yield "y <- log(studies$ratio)"
    yield "v <- own <- studies$log_ratio_variance"
    if result.variances != "own":
        yield "v <- mean(own * studies$participants) / studies$participants"
    if is_correlated:
        yield "V <- cov2cor(V) * sqrt(outer(v, v))"
    yield "fit <- pool()"
    yield _interval(result, is_correlated)
    yield 'figures[c("ratio", "ratio_ci_lower", "ratio_ci_upper")] <- exp(c(fit$beta[1], ci))'


def _independent(result: Synthesis) -> str:
    options, is_robust = result.options, result.options["overlap"] == "robust"
    return _INDEPENDENT.format(
        method=_METHODS.get(options["method"], options["method"].upper()),
        test="z" if is_robust else _TESTS[options["ci"]],
        level=100 * options["level"],
        fit="robust(fit, studies$group, clubSandwich = TRUE)" if is_robust else "fit",
    )


def _correlated(result: Synthesis) -> str:
    method, ci = result.options["method"], result.options["ci"]
    return _CORRELATED.format(
        method="ML" if method == "ml" else "REML",
        test="z" if ci == "z" else "t",
        level=100 * result.options["level"],
        tau2=0 if method == "fixed" else "NA",
        adjustment="  fit\n" if ci == "z" else _HARTUNG_KNAPP.format(least=int(ci != "hk")),
    )


def _figures(result: Synthesis, is_correlated: bool) -> Iterator[str]:
    options = result.options
    is_plain = not is_correlated and options["overlap"] != "robust"

    yield "print(fit <- pool())"
    if _has_distribution_ci(result) and not is_correlated:
        effect = " * pmax(studies$design_effect, 1, na.rm = TRUE)"
        yield "own <- studies$variance" + ("" if result.variances == "own" else effect)
    yield _interval(result, is_correlated)
    yield "figures <- back(c(estimate = fit$beta[1], ci_lower = ci[1], ci_upper = ci[2]))"
    yield _add(f"se = fit$se, tau2 = fit${'sigma2' if is_correlated else 'tau2'}, q = fit$QE")
    if is_plain and result.tau2_upper is not None:
        yield 'profile <- confint(fit, type = "QP", control = tight())$random'
        yield _add("tau2_lower = profile[1, 2], tau2_upper = profile[1, 3]")
    if is_plain and result.k > 2:
        yield _add("without = back(leave1out(fit)$estimate)")
    yield from _prediction(result, is_correlated)
    for name, test in (("strata", result.strata_test), ("moderator", result.moderator_test)):
        if test:
            yield f'{name} <- pool(mods = as.matrix(read.csv("{name}.csv"))[, -1])'
            yield _add(f"{name}_statistic = {name}$QM, {name}_p = {name}$QMp")
    if result.moderator_terms:
        yield _add("term = c(moderator$beta)")
    if result.bootstrap:
        yield "# The bootstrap needs the participants' rows, and is not reproduced here."


def _prediction(result: Synthesis, is_correlated: bool) -> Iterator[str]:
    if result.pi_lower is None:
        return
    options = result.options
    # metafor's default is the z interval only where the mean has one too.
    is_offered = options["ci"] == "z" if options["pi"] == "z" else options["pi"] in _PREDICTIONS
    if is_offered:
        yield f'new <- predict(fit, pi.type = "{_PREDICTIONS[options["pi"]]}")'
        yield _add("pi_lower = back(new$pi.lb), pi_upper = back(new$pi.ub)")
    elif _has_distribution_pi(result):
        yield f"new <- range(ci, mixture(y, {'V' if is_correlated else 'diag(v)'}, TRUE))"
        yield _add("pi_lower = back(new[1]), pi_upper = back(new[2])")
    else:
        yield "# metafor lacks this prediction interval; result.csv has the registry's."


def _add(figures: str) -> str:
    return f"figures <- c(figures, {figures})"
