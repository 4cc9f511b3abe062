# limma with surrogate variables. Usage: Rscript ranking_limma_sva.R FILE [FILE ...]
# A file has the columns case and batch, then genes. Its q-values go to FILE.q.
suppressMessages({library(limma); library(sva)})
for (path in commandArgs(TRUE)) {
  set.seed(1)
  table <- read.csv(path)
  genes <- t(as.matrix(table[-(1:2)]))
  null <- if (var(table$batch) > 0) cbind(1, table$batch) else matrix(1, nrow(table))
  design <- cbind(case = table$case, null)
  capture.output(found <- sva(genes, design, null))
  if (found$n.sv > 0) design <- cbind(design, found$sv)
  p <- eBayes(lmFit(genes, design))$p.value[, 1]
  writeLines(format(p.adjust(p, "BH")), paste0(path, ".q"))
}
