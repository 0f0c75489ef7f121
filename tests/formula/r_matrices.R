# Writes r_matrices.json: R's model matrices for a small synthetic study, on its rows and on new ones.
# Run in this directory: Rscript r_matrices.R
library(splines)
icuSetCollate(locale = "en_US")
i <- 1:18
study <- data.frame(
  age = 20 + (i * 37) %% 59, x = round(exp(2 * sin(i)), 2), p = i / 20, stage = 1 + i %% 3,
  sex = c("Female", "Male")[1 + (i %/% 2) %% 2], site = c("east", "north", "west")[1 + (i %/% 4) %% 3],
  smoker = i %% 5 < 2)
new <- data.frame(age = c(15, 47, 90), x = c(0.05, 1, 9), p = c(0.1, 0.5, 0.99), stage = c(3, 3, 2),
  sex = "Male", site = c("west", "north", "west"), smoker = c(TRUE, FALSE, TRUE))
formulas <- c(
  "age + sex", "sex * site", "0 + sex + site", "site + age - 1", "sex / age", "age %in% sex",
  "sex + (age + x) %in% sex", "x * age %in% sex", "(age + x + sex)^2 - age:x", ". - p", "smoker:x", "smoker * x",
  "sex + sex:site", "age:site + sex", "I(age^2) + I(-age^2) + I(2^-x) + I(x^2 * 3) + I(2^p^2)",
  "I(age %% 7 * 2) + I(2 * age %/% 7)", "I((age > 40) + (x > 1))", "I(age > 40 & x < 2 | !smoker)", "I(!age > 40)",
  "I(stage %in% c(1, 3)) + I(site %in% c('east', 'west')) + I(stage %in% 2:3)", "I(sex == 'Male') + I(site != 'east')",
  "sqrt(x) + log1p(x) + log(x, 2) + log(x, base=3) + log10(x) + abs(x - 1) + round(x, 1) + ceiling(x)",
  "qnorm(p) + pnorm(x) + qlogis(p) + plogis(x) + pnorm(age, 50, 10) + qnorm(p, lower.tail=FALSE)",
  "pmin(age, 50) + pmax(x, 1, p)", "ifelse(x > 1, log(x - 1), 0)", "ifelse(age > 40, 'old', 'young')",
  "ifelse(smoker, age > 40, FALSE)", "factor(stage) + as.factor(sex)", "factor(stage, levels=c(3, 1, 2))",
  "factor(stage, levels=1:3, labels=c('I', 'II', 'III'))", "factor(stage, levels=1:3, labels=c('a', 'b', 'b'))",
  "relevel(factor(site), ref='north')", "as.numeric(smoker) + as.numeric(age > 50)",
  "cut(age, c(0, 40, Inf))", "cut(age, c(-Inf, 35, 57, Inf), right=FALSE)",
  "cut(age, seq(15, 90, by=25), include.lowest=TRUE)", "cut(x, c(0, 1, 1000), labels=c('low', 'high'))",
  "cbind(age, x)", "scale(age) + scale(x, center=FALSE) + scale(p, center=0.5, scale=2)", "poly(age, 3)",
  "poly(x, 2, raw=TRUE)", "poly(x, degree=2):sex", "ns(age, 1)", "ns(age, 2)", "ns(age, df=3)", "ns(x, 4)", "ns(x, 7)",
  "ns(age, df=4, intercept=TRUE) - 1", "ns(age, knots=c(50, 35))", "ns(age, knots=45, Boundary.knots=c(30, 70))",
  "ns(age, 3, Boundary.knots=c(30, 70))", "sex * ns(log(x), 2)", "bs(age)", "bs(age, 5)",
  "bs(x, df=4, degree=2)", "bs(age, knots=c(40, 60), degree=1, Boundary.knots=c(0, 100))",
  "age:x + age:sex", "age:sex + age:x", "age:sex + sex:site", "age * x * sex - age:sex", "0 + age:x + age:sex",
  "splines::ns(age, 3) + stats::poly(x, 2)", "bs(age, deg=2, Bound=c(0, 100))", "cut(age, seq(from=10, to=100, length=4))",
  "ns(age, knots=seq(from=40, by=10, length=2))", "ns(age, knots=seq(to=60, by=15, length.out=2))", "I(stage %in% seq(2))",
  "as.character(5 * stage)", "as.character(stage / 3)", "as.character(stage * 50000)", "as.character(smoker)",
  "as.character(factor(site, levels=c('west', 'east', 'north')))", "ifelse(age < 40, '<40', ifelse(age < 60, '40-59', '60+'))",
  "ifelse(smoker, '+', '-')", "ifelse(age > 50, '>50', '<=50')")
# R would recompute these on new data, where we keep what the fitted rows gave.
fitted_only <- c(
  "I(age - mean(age)) + I(x / sd(x)) + I(x > median(x)) + I(age / max(age, na.rm=TRUE)) + I(x / IQR(x))", "cut(age, 3)",
  "cut(x, quantile(x, c(0, 0.5, 1)), include.lowest=TRUE)", "ns(age, knots=quantile(age, c(0.3, 0.6)))",
  "as.numeric(factor(site))", "relevel(factor(site), 3)", "as.numeric(as.character(factor(age)))",
  "I(ordered(site, levels=c('west', 'east', 'north')) >= 'east')", "C(factor(site), contr.sum)",
  "C(factor(site), contr.helmert)", "C(factor(site), contr.poly)", "C(factor(site), contr.SAS)",
  "C(factor(site), base=2)", "C(factor(site), contr.treatment(3, base=2))", "C(factor(site), contr.treatment, base=3)",
  "C(factor(site), sum)", "C(factor(site), contr=contr.helmert(3))",
  "as.numeric(factor(site, levels=c('west', 'south', 'east', 'north')))",
  "as.numeric(as.factor(factor(site, levels=c('west', 'south', 'east', 'north'))))",
  "as.numeric(factor(factor(site, levels=c('west', 'south', 'east', 'north'))))",
  "as.numeric(relevel(factor(site, levels=c('west', 'south', 'east', 'north')), ref=3))")

format_numbers <- function(x) paste0("[", paste(sprintf("%.11g", x), collapse = ","), "]")
format_strings <- function(x) paste0("[", paste0('"', x, '"', collapse = ","), "]")
format_columns <- function(table) paste0("{", paste0('"', names(table), '":', sapply(table, function(x)
  if (is.character(x)) format_strings(x) else if (is.logical(x)) paste0("[", paste(tolower(x), collapse = ","), "]") else format_numbers(x)),
  collapse = ","), "}")
format_entry <- function(text) {
  frame <- model.frame(as.formula(paste("~", text)), study)
  matrix <- model.matrix(terms(frame), frame)
  kept <- colnames(matrix) != "(Intercept)"
  if (text %in% formulas)
    matrix <- rbind(matrix, model.matrix(terms(frame), model.frame(terms(frame), new, xlev = .getXlevels(terms(frame), frame))))
  levels <- unlist(.getXlevels(terms(frame), frame))
  sprintf('"%s":{"levels":%s,"columns":[%s]}', text, if (length(levels)) format_strings(levels) else "[]",
    paste(apply(matrix[, kept, drop = FALSE], 2, format_numbers), collapse = ","))
}
entries <- suppressWarnings(sapply(c(formulas, fitted_only), format_entry))
writeLines(c(sprintf('{"study":%s,\n"new":%s,\n"formulas":{', format_columns(study), format_columns(new)),
  paste(entries, collapse = ",\n"), "}}"), "r_matrices.json")
