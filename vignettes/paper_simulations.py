# %% [markdown]
# # The simulations of Pepe, Cai and Longton
#
# **To combine two markers, is it better to maximise the AUC or to fit a logistic regression?**
#
# In "Combining predictors for classification using the AUC", Pepe, Cai and Longton compared the two by
# simulation. This page repeats two of their settings on a small scale, in a few seconds.
# [The full tables](reference/paper.md) cover every setting, beside the printed values.
#
# ## One simulated study
#
# Both methods give a score Y1 + β Y2. In the first setting the logistic model is true, and the best β is 0.5.

# %% The AUC of one study against the coefficient of Y2, with both fits marked near its peak
import pandas as pd

import rocreg
from rocreg.datasets import paper_study

fit = rocreg.maxauc("D ~ Y1 + Y2", paper_study("logistic", n_cases=100, n_controls=100))
ax = fit.plot_profile()

# %% [markdown]
# The empirical AUC moves in small steps, which is why it is hard to maximise; with two markers `maxauc` finds
# the highest step exactly. The top is also flat: quite different weights give nearly the same AUC.
#
# ## Many studies
#
# We fit both methods to each study, and judge every score on one large new sample. In the second setting,
# `"mixture"`, each marker is raised in only some cases, and no logistic model is true.

# %%
STUDY_COUNT = 50


def simulate_fits(model, n_cases, n_controls):
    new_data = paper_study(model, 5000, 5000, seed=STUDY_COUNT)
    for seed in range(STUDY_COUNT):
        study = paper_study(model, n_cases, n_controls, seed=seed)
        for method in ("logistic", "auc"):
            fit = rocreg.maxauc("D ~ Y1 + Y2", study, method=method)
            yield model, method, fit.params["Y2"], fit.evaluate(new_data).auc().estimate[0]


runs = pd.DataFrame(
    [*simulate_fits("logistic", 100, 100), *simulate_fits("mixture", 1000, 100)],
    columns=["model", "method", "beta", "new_auc"],
)
results = runs.groupby(["model", "method"]).agg(["mean", "std"])
print(results)

# %% tags=["prose"]
correct, misspecified = results.loc["logistic"], results.loc["mixture"]
beta, sd, auc = ("beta", "mean"), ("beta", "std"), ("new_auc", "mean")
error = results[sd].max() / STUDY_COUNT**0.5
assert (abs(correct[beta] - 0.5) < 3 * error).all()
assert correct[sd]["logistic"] < correct[sd]["auc"]
assert misspecified[beta]["logistic"] - misspecified[beta]["auc"] > 3 * error
assert 0 < misspecified[auc]["auc"] - misspecified[auc]["logistic"] < 0.005
max_difference = max(abs(result[auc]["auc"] - result[auc]["logistic"]) for result in (correct, misspecified))
print(f"""
With {STUDY_COUNT} studies, a mean of β has a Monte Carlo error of up to {error:.2f}. The AUCs share the error
of the one new sample, so read their differences and not their level.

**When the logistic model is true** (the paper's Table 1), both methods centre near 0.5. Logistic regression
is the more precise, with a standard deviation of {correct[sd]["logistic"]:.2f} against
{correct[sd]["auc"]:.2f}.

**When it is false** (Table 4, with ten cases for each control), they aim at different weights:
{misspecified[beta]["logistic"]:.2f} and {misspecified[beta]["auc"]:.2f}. Maximising the AUC now gives the
better score, but only by {misspecified[auc]["auc"] - misspecified[auc]["logistic"]:.3f}, because the top is
flat.

The paper found the same: maximising the AUC needs no model to be true, yet logistic regression does nearly as
well. The weights matter more when only part of the curve is of use, as in
[screening at high specificity](combining_markers.md#screening-at-high-specificity).

## For the results section

> In {STUDY_COUNT} simulated studies under each of a true and a false logistic model, scores from logistic
regression and from maximising the AUC differed in mean AUC on new data by at most {max_difference:.3f},
although their mean weights differed under the false model ({misspecified[beta]["logistic"]:.2f} and
{misspecified[beta]["auc"]:.2f}).
""")
