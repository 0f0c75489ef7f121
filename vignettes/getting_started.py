# %% [markdown]
# # Getting started
#
# **How well does a screening score detect a disease, is it better than a blood marker, and where should its
# cut-off lie?**
#
# The data are a simulated case-control study that comes with the package. Your own can be any pandas, polars
# or pyarrow table with a row for each subject.

# %%
import rocreg

study = rocreg.datasets.screening()
print(study.head())

# %% [markdown]
# ## How accurate is each marker?
#
# Put the disease status on the left of the formula and the markers on the right. A status that is not 0/1
# needs `case=`, as in `case="Yes"`. A marker that falls with disease needs `direction="lower"`.

# %%
fit = rocreg.roc("D ~ score + Y2", study)
print(fit)

# %% tags=["prose"]
CI = "{estimate:.2f} (95% CI {conf_low:.2f} to {conf_high:.2f})"
score, marker, difference = fit.auc().iloc[0], fit.auc().iloc[1], fit.compare().iloc[0]
assert difference.conf_low > 0
print(f"""
The area under the curve (AUC) is the chance that a random case has a higher value than a random control: one
half for a useless marker, and 1 for a perfect one. The score ranks {score.estimate:.0%} of such pairs
correctly and Y2 ranks {marker.estimate:.0%}. Both were measured in the same people, so the comparison is
paired. The interval of the difference, {difference.conf_low:.2f} to {difference.conf_high:.2f}, lies above
zero: the score is the better marker.
""")

# %% The ROC curves of the score and of Y2, with confidence bands
ax = fit.plot()

# %% [markdown]
# Each point of a curve is one cut-off, and the bands are pointwise 95% intervals. `ax` is an ordinary
# matplotlib axes: `ax.figure.savefig("roc.pdf")` saves it.
#
# ## Where should the cut-off lie?
#
# Suppose that the programme can afford to recall one healthy person in ten. Every method returns a DataFrame.

# %%
thresholds = fit.threshold(fpr=0.1)
print(thresholds)

# %%
sensitivities = fit.roc(fpr=0.1)
print(sensitivities)

# %% tags=["prose"]
threshold, tpr = thresholds.iloc[0], sensitivities.iloc[0]
print(f"""
Calling a score of {threshold.estimate:.1f} or more positive finds {tpr.estimate:.0%} of the cases. The
interval, {tpr.conf_low:.0%} to {tpr.conf_high:.0%}, includes the uncertainty of the cut-off itself.

For a cut-off that the protocol fixed in advance, use `accuracy`. A case-control study says nothing of
prevalence, so predictive values need that of the population to be screened. In a cohort, give
`prevalence="sample"`.
""")

# %%
accuracy = fit.accuracy({"score": 60}, prevalence=0.02)
print(accuracy.round(3))

# %% tags=["prose"]
ppv = accuracy.set_index("measure").estimate["positive predictive value"]
assert 0.05 < ppv < 0.2
print(f"At a prevalence of 2%, only {ppv:.0%} of those who score 60 or more would have the disease.")

# %% [markdown]
# ## Do age and sex matter?
#
# `rocglm` takes the other shape of formula, `marker ~ covariates`, and finds the status in the column `D`
# unless `status=` names another.

# %%
regression = rocreg.rocglm("score ~ age + sex", study)
print(regression.auc(at={"age": [50, 70], "sex": "Female"}))

# %% tags=["prose"]
auc_50, auc_70 = regression.auc(at={"age": [50, 70], "sex": "Female"}).estimate
assert regression.conf_int().loc["age", 0] > 0
print(f"""
They do: among women the AUC is {auc_50:.2f} at age 50 and {auc_70:.2f} at 70.
[Does accuracy differ by age or sex?](accuracy_by_covariates.md) goes through this model, and
[Which analysis?](which_analysis.md) explains when you need it.
""")

# %% [markdown]
# ## Into the manuscript
#
# `fit.summary()` has `as_latex()`, `as_html()` and `as_markdown()`, and `rocreg.table(fit1, fit2)` sets
# models side by side. Every result also writes its own methods paragraph.

# %%
methods = fit.methods_text()

# %% tags=["prose"]
print(f"""
> {methods}

## For the results section

> Among {fit.n_cases} cases and {fit.n_controls} controls, the score had an AUC of {CI.format(**score)}, which
exceeded that of Y2 by {CI.format(**difference)}; at 90% specificity (a score of {threshold.estimate:.1f} or
more) its sensitivity was {CI.format(**tpr)}.
""")
