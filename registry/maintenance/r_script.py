"""The R script that reproduces a synthesis. It holds only the lines that its options need."""

from collections.abc import Iterator

from registry.domain.results import Synthesis

_METHODS = {"hedges": "HE", "fixed": "FE"}
_TESTS = {"modified-hk": "adhoc", "hk": "knha", "z": "z"}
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
tight <- list(threshold = 1e-10 * min(v), tol = 1e-12 * min(v), tau2.max = 1e7 * max(v, var(y)),
              stepadj = 0.5, maxiter = 1e4)
pool <- function(...) {{
  fit <- rma(y, v, method = "{method}", test = "{test}", level = {level:.10g}, control = tight, ...)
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
    blocks = start, [fitting], _figures(result, is_correlated), [_END]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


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

    def add(figures: str) -> str:
        return f"figures <- c(figures, {figures})"

    yield "print(fit <- pool())"
    yield "figures <- back(c(estimate = fit$beta[1], ci_lower = fit$ci.lb, ci_upper = fit$ci.ub))"
    yield add(f"se = fit$se, tau2 = fit${'sigma2' if is_correlated else 'tau2'}, q = fit$QE")
    if is_plain and result.tau2_upper is not None:
        yield 'profile <- confint(fit, type = "QP", control = tight)$random'
        yield add("tau2_lower = profile[1, 2], tau2_upper = profile[1, 3]")
    if is_plain and result.k > 2:
        yield add("without = back(leave1out(fit)$estimate)")
    # metafor's default is the z interval only where the mean has one too.
    is_offered = options["ci"] == "z" if options["pi"] == "z" else options["pi"] in _PREDICTIONS
    if result.pi_lower is not None and is_offered:
        yield f'new <- predict(fit, pi.type = "{_PREDICTIONS[options["pi"]]}")'
        yield add("pi_lower = back(new$pi.lb), pi_upper = back(new$pi.ub)")
    elif result.pi_lower is not None:
        yield "# metafor lacks this prediction interval; result.csv has the registry's."
    for name, test in (("strata", result.strata_test), ("moderator", result.moderator_test)):
        if test:
            yield f'{name} <- pool(mods = as.matrix(read.csv("{name}.csv"))[, -1])'
            yield add(f"{name}_statistic = {name}$QM, {name}_p = {name}$QMp")
    if result.moderator_terms:
        yield add("term = c(moderator$beta)")
    if result.bootstrap:
        yield "# The bootstrap needs the participants' rows, and is not reproduced here."
