# %% [markdown]
# # Measurement error and replicates
#
# **A marker is noisy from one measurement to the next. How much accuracy does the noise cost, and how many
# measurements are worth taking?**
#
# The study is simulated, so that we can check the answer. Each subject was measured two or three times.

# %%
import numpy as np

import rocreg

study = rocreg.datasets.replicates()
print(study.head())

# %% [markdown]
# ## Estimate the error and remove it
#
# Differences between one subject's measurements show the size of the error. `correctedroc` transforms the
# measurements so that both groups are normal, and subtracts the error variance from the variance between
# subjects. For data with a row for each measurement, write `"D ~ y"` and `subject="id"`.

# %%
fit = rocreg.correctedroc("D ~ cbind(y1, y2, y3)", study)
print(fit)

# %% tags=["prose"]
from statistics import NormalDist  # noqa: E402

CI = "{estimate:.2f} (95% CI {conf_low:.2f} to {conf_high:.2f})"
corrected, single = fit.auc().iloc[0], fit.auc(replicates=1).iloc[0]
truth = NormalDist().cdf((115 - 100) / (2 * 10**2) ** 0.5)  # the means and SD that `replicates` states
assert corrected.conf_low < truth < corrected.conf_high
assert fit.icc.between(0.4, 0.6).all()
assert not fit.checks().failed.any()
print(f"""
The intraclass correlation (ICC) is {fit.icc["case"]:.2f} in cases and {fit.icc["control"]:.2f} in controls:
about half the variance of a measurement is noise. One measurement has an AUC of {single.estimate:.2f}, and
the marker without error would have {corrected.estimate:.2f}. The simulation's true value is {truth:.2f}.

The correction assumes that on some scale the values are normal, and the errors independent and of one size
at all levels. The checks pass here. Means and variances are on that scale, which `fit.transformation` lists.
Replicates remove only the noise that differs between them, so duplicates of one blood sample say nothing of
variation from day to day.
""")

# %% Curves for no error, for the mean of three measurements, and for one
ax = fit.plot(replicates=[float("inf"), 3, 1], band=None)

# %% [markdown]
# ## The textbook estimator
#
# `transform="identity"` is the analysis of variance in the marker's own units. It needs a normal marker. To
# see what happens otherwise, take an assay whose readings grow exponentially with the same values: it ranks
# the subjects alike, so its true ROC curve is the same.

# %%
skewed = study.assign(**{name: np.exp(study[name] / 14) for name in ("y1", "y2", "y3")})
fits = {
    "Default": fit,
    "Textbook": fit.update(transform="identity"),
    "Skewed, default": fit.update(data=skewed),
    "Skewed, textbook": fit.update(data=skewed, transform="identity"),
}
for name, model in fits.items():
    auc, has_failed = model.auc().iloc[0], model.checks().failed.any()
    print(f"{name:17} {auc.estimate:.3f} ({auc.conf_low:.3f} to {auc.conf_high:.3f})  failed: {has_failed}")

# %% tags=["prose"]
default, textbook, skewed_default, skewed_textbook = (model.auc().iloc[0] for model in fits.values())
assert abs(default.estimate - textbook.estimate) < 0.01
assert np.isclose(default.estimate, skewed_default.estimate)
assert skewed_textbook.estimate < truth - 0.03
assert [model.checks().failed.any() for model in fits.values()] == [False, False, False, True]
print(f"""
On the normal marker the two agree. On the skewed one the default is unchanged, since it uses only the ranks.
The textbook estimator fails its checks and falls {truth - skewed_textbook.estimate:.2f} short of the true
{truth:.2f}. Use it when the marker is normal and you need variances in the marker's units.
""")

# %% [markdown]
# ## How many measurements?
#
# The corrected curve is an upper bound. In practice a clinic can average a few measurements. Cut-offs are in
# the marker's units, for a mean taken on the transformed scale: for a lognormal marker, the geometric mean.

# %%
thresholds = fit.threshold(fpr=0.1, replicates=[1, 2, 3, 5])
print(thresholds)

# %% tags=["prose"]
tpr_1, tpr_2, _, tpr_5 = thresholds.sensitivity
assert tpr_2 - tpr_1 > (tpr_5 - tpr_2) / 3
assert thresholds.estimate.is_monotonic_decreasing
print(f"""
At 90% specificity, a second measurement lifts the sensitivity from {tpr_1:.0%} to {tpr_2:.0%}; it takes three
more to reach {tpr_5:.0%}. The cut-off falls as the noise does, from {thresholds.estimate[0]:.1f} to
{thresholds.estimate[3]:.1f}, so one chosen for single measurements is too strict for a mean.

## With one measurement only

Without replicates, the size of the error must come from elsewhere, as `icc=`, `error_sd=` or `theta=`. It is
then taken as exact, so try a range of values. `icc=` and `theta=` refer to the transformed scale; `error_sd=`
is in the marker's units, and so implies the textbook estimator.
""")

# %%
fits_by_icc = {f"ICC {icc}": rocreg.correctedroc("D ~ y1", study, icc=icc) for icc in (0.4, 0.5, 0.7)}
print(rocreg.table(fits_by_icc))

# %% tags=["prose"]
highest, _, lowest = (model.auc().estimate[0] for model in fits_by_icc.values())
assert highest > lowest
mean_of_two = fit.auc(replicates=2).iloc[0]
print(f"""
The corrected AUC runs from {lowest:.2f} to {highest:.2f}: the noisier you assume the measurement to be, the
better the marker looks. Always report the uncorrected AUC beside it.
[correctedroc](reference/correctedroc.md) has the equations.

## For the results section

> In {fit.n_cases} cases and {fit.n_controls} controls, the AUC was {CI.format(**single)} for a single
measurement, {CI.format(**mean_of_two)} for the mean of two, and {CI.format(**corrected)} after correction for
measurement error (ICC {fit.icc["case"]:.2f} in cases and {fit.icc["control"]:.2f} in controls).
""")
