# Prints the expected values of test_survey_domains.py: Rscript tests/models/roc/survey_domain.R
library(survey)
i <- 0:239
data <- data.frame(stratum = i %% 6, psu = i %% 24, w = 1 + i %% 7, D = i %% 5 < 2)
data$positive <- as.numeric(sin(i) + data$D > 0.4)
data$inside <- data$stratum < 4 & data$psu > 2 & i %% 11 > 1
for (ids in list(~psu, ~1)) {
  domain <- subset(svydesign(ids, strata = ~stratum, weights = ~w, data = data), inside)
  sensitivity <- svymean(~positive, subset(domain, D))
  cat(format(c(coef(sensitivity), SE(sensitivity), degf(domain)), digits = 12), "\n")
}
