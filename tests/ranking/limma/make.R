# Writes genes.csv and limma.csv. Run in this folder: Rscript make.R (limma 3.54).
library(limma)
set.seed(1)
case <- rep(0:1, 8)
pair <- factor(rep(1:8, each = 2))
dose <- rep(c(1, 2, 3, 4), each = 4) + rep(c(0, 1, 1, 0), 4)
genes <- matrix(rnorm(120 * 16), 120) / sqrt(rgamma(120, 3, 3))
genes <- round(genes + matrix(rnorm(120 * 8), 120)[, pair] / 2 + outer(1:120 <= 10, 3 * case), 2)
test <- function(design) eBayes(lmFit(genes, design))
fits <- list(plain = test(cbind(case, 1)), dose = test(cbind(case, 1, dose)),
             paired = test(cbind(case, model.matrix(~pair))))
write.csv(data.frame(case, pair, dose, t(genes)), "genes.csv", row.names = FALSE)
write.csv(signif(data.frame(
  effect = sapply(fits, function(fit) fit$coefficients[, 1]),
  p = sapply(fits, function(fit) fit$p.value[, 1]),
  q = p.adjust(fits$plain$p.value[, 1], "BH"),
  variance = fits$plain$sigma^2, moderated = fits$plain$s2.post, df = fits$plain$df.total
), 6), "limma.csv", row.names = FALSE)
