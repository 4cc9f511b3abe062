# Run by make_kinds.py. Effects on the log scale, profile or Wald bounds, and likelihood-ratio tests.
library(ordinal)
library(survival)

cohort <- merge(read.csv("plink2_cohort.csv"), read.csv("kinds_cohort.csv"))
fits <- list(
  clm = function(terms, d) clm(as.formula(paste("ordered(grade) ~", terms)), data = d),
  coxph = function(terms, d) coxph(as.formula(paste("Surv(months, event) ~", terms)), d),
  stratified = function(terms, d) {
    coxph(as.formula(paste("Surv(months, event) ~ strata(centre) +", terms)), d)
  }
)
rows <- NULL
for (model in names(fits)) for (variant in paste0("v", 0:23)) {
  d <- transform(cohort, g = cohort[[variant]], age = age - 60, dose = dose - 50)
  d <- d[!is.na(d$g), ]
  full <- fits[[model]]("g + age + dose", d)
  gain <- as.numeric(logLik(full) - logLik(fits[[model]]("age + dose", d)))
  bounds <- confint(full)["g", ]
  rows <- rbind(rows, data.frame(
    model, variant, effect = coef(full)[["g"]], low = bounds[[1]], high = bounds[[2]],
    z = sign(coef(full)[["g"]]) * sqrt(2 * gain)
  ))
}
write.csv(format(rows, digits = 5, trim = TRUE), "r_kinds.csv", row.names = FALSE, quote = FALSE)
