# Prints the values in test_cohort_estimates.py. The argument is a CSV file of build_cohort().
suppressMessages({library(riskRegression); library(survival); library(prodlim)})
options(digits = 10)
d <- read.csv(commandArgs(TRUE)[1])
score <- Score(list(y = d$y, z = d$z), Hist(time, status) ~ 1, d, times = c(1.55, 3.05), cause = 1,
               metrics = "auc", null.model = FALSE)$AUC
print(as.data.frame(score$score)[, 1:4])
print(as.data.frame(score$contrasts)[, 1:5])
uno <- concordance(Surv(time, status == 1) ~ y, d, reverse = TRUE, timewt = "n/G2", ymax = 3.05)
print(c(uno$concordance, sqrt(uno$var)))
