"""The linear combination of markers with the largest empirical AUC.

`panel` holds the data, and `points` makes them invariant to order, units and signs. `maximum` runs the
optimiser: `search` is the heuristic, and `boxes` the branch and bound, which passes small boxes to `cells`
and intervals to `sweep`; `centre` returns the analytic centre of the optimal cell. `approximate` is the
search for folds and replicates. `logistic` is the other method, `region` the restricted region, and
`influence` the coefficients' variance. `folds` assigns rows for cross-validation, and `held_out` scores them.
"""
